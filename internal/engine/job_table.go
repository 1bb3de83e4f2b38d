package engine

import (
	"context"
	"slices"
	"sync"
)

const (
	// MaxJobs bounds the forks and resumptions that run in the background at once.
	MaxJobs = 8
	// maxEndedJobs is how many are remembered after their end.
	maxEndedJobs = 100
)

// A jobTable holds an engine's jobs, oldest first. Its zero value is ready for use.
type jobTable struct {
	mu             sync.Mutex
	running, ended []*job
	stopped        bool
}

// add takes j in, and returns the context that it is to run under, which has only ctx's values.
func (t *jobTable) add(ctx context.Context, j *job) (context.Context, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.stopped:
		return nil, ErrClosing
	case len(t.running) >= MaxJobs:
		return nil, ErrBusy
	}
	ctx, j.cancel = context.WithCancel(context.WithoutCancel(ctx))
	j.settled, j.done = make(chan struct{}), make(chan struct{})
	t.running = append(t.running, j)
	return ctx, nil
}

// end frees j's place, and only then tells those who wait for it.
func (t *jobTable) end(j *job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = slices.DeleteFunc(t.running, func(other *job) bool { return other == j })
	if j.hasStarted() {
		t.ended = append(t.ended, j)
		t.ended = slices.Delete(t.ended, 0, max(0, len(t.ended)-maxEndedJobs))
	} else {
		close(j.settled)
	}
	j.cancel()
	close(j.done)
}

// latest returns the last job to have started on a run, or nil.
func (t *jobTable) latest(id string) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range slices.Backward(slices.Concat(t.ended, t.running)) {
		if j.id == id && j.hasStarted() {
			return j
		}
	}
	return nil
}

// active returns the jobs that record a run, or are about to.
func (t *jobTable) active(id string) []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.running), func(j *job) bool { return j.id != id })
}

func (t *jobTable) stop() {
	t.mu.Lock()
	t.stopped = true
	running := slices.Clone(t.running)
	t.mu.Unlock()
	for _, j := range running {
		j.cancel()
	}
	for _, j := range running {
		<-j.done
	}
}

func awaitAll(ctx context.Context, jobs []*job) error {
	for _, j := range jobs {
		select {
		case <-j.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
