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

func (s *spy) Chain(ctx context.Context, hash run.Hash, visit func(store.Packed) bool) error {
	// A blob that was tampered with may name another base.
	for more := true; more; {
		more = false
		err := s.Backend.Chain(ctx, hash, func(p store.Packed) bool {
			base := p.Base
			s.read(&p)
			goOn := visit(p)
			hash, more = p.Base, goOn && p.Base != base && !p.Base.IsZero()
			return goOn && p.Base == base
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *spy) Page(ctx context.Context, key store.RunKey, from, count int) ([]store.Packed, error) {
	page, err := s.Backend.Page(ctx, key, from, count)
	for i := range page {
		s.read(&page[i])
	}
	return page, err
}

func (s *spy) read(p *store.Packed) {
	s.reads.Add(1)
	if s.tamper != nil {
		s.tamper(p)
	}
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
