package storetest

import (
	"context"
	"sync/atomic"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// A spy is a real backend whose reads a test can count or damage, and into
// whose GC it can step.
type spy struct {
	store.Backend
	reads atomic.Int64
	// tamper, if set, changes each blob as it is read.
	tamper func(*store.Packed)
	// beforeDelete, if set, runs before GC holds up writers for a batch.
	beforeDelete func()
}

func (s *spy) Blob(ctx context.Context, hash run.Hash) (store.Packed, error) {
	s.reads.Add(1)
	p, err := s.Backend.Blob(ctx, hash)
	if err == nil && s.tamper != nil {
		s.tamper(&p)
	}
	return p, err
}

func (s *spy) Sweeper(ctx context.Context) (store.Sweeper, error) {
	sweeper, err := s.Backend.Sweeper(ctx)
	return spySweeper{sweeper, s}, err
}

type spySweeper struct {
	store.Sweeper
	spy *spy
}

func (s spySweeper) Delete(ctx context.Context, choose func() ([]run.Hash, error)) error {
	if s.spy.beforeDelete != nil {
		s.spy.beforeDelete()
	}
	return s.Sweeper.Delete(ctx, choose)
}
