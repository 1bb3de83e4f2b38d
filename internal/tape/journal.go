package tape

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// lingerTime is how long tool calls wait to share a transaction with the reply
// that follows them. Only a provider on the same machine is that quick.
const lingerTime = 10 * time.Millisecond

// A journal numbers events and commits them in order. When the store fails it
// says so once and takes nothing more, so that a run never has a hole.
type journal struct {
	ctx    context.Context // never cancelled: what has happened is recorded, whoever hangs up
	writer *store.Writer
	opts   Options

	queueMu sync.Mutex
	queue   []*step // those whose tool calls are not yet committed

	mu          sync.Mutex
	count       int
	err         error
	snapshotErr error
}

// A step is the work that a live request starts, done while the provider thinks.
type step struct {
	tools []run.Event
	// ready is closed once the fields below it are set.
	ready    chan struct{}
	body     *store.Body
	snapshot run.Hash
	err      error
	linger   *time.Timer
}

func newJournal(ctx context.Context, w *store.Writer, opts Options) *journal {
	return &journal{ctx: context.WithoutCancel(ctx), writer: w, opts: opts}
}

// share appends what the run does not yet hold of a fork's shared start.
func (j *journal) share(events []run.Event) error {
	j.count = len(events)
	if events = events[j.writer.Metadata().Totals.Events:]; len(events) == 0 {
		return nil
	}
	return j.writer.Append(j.ctx, nil, events...)
}

// commitEffect appends an event that was recorded at its source. A value drawn
// from the runtime changes no file, and is too cheap to be worth a snapshot.
func (j *journal) commitEffect(e run.Event) {
	s := readyStep()
	if j.opts.Snapshot != nil && e.Runtime == nil {
		s.snapshot, s.err = j.opts.Snapshot(j.ctx)
	}
	j.commit(s, []run.Event{e})
}

func readyStep() *step {
	s := &step{ready: make(chan struct{})}
	close(s.ready)
	return s
}

// begin starts on a request and the tool calls whose results it carries.
func (j *journal) begin(request []byte, tools []run.Event) *step {
	s := &step{tools: tools, ready: make(chan struct{})}
	if len(tools) > 0 {
		j.queueMu.Lock()
		j.queue = append(j.queue, s)
		j.queueMu.Unlock()
	}
	go func() {
		defer close(s.ready)
		s.body = j.writer.Prepare(request)
		if j.opts.Snapshot != nil {
			s.snapshot, s.err = j.opts.Snapshot(j.ctx)
		}
		if len(tools) > 0 {
			s.linger = time.AfterFunc(lingerTime, func() { j.commit(s, nil) })
		}
	}()
	return s
}

// commit appends the tool calls that are waiting, then events, which it numbers.
func (j *journal) commit(own *step, events []run.Event) {
	<-own.ready
	if own.linger != nil {
		own.linger.Stop()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.queueMu.Lock()
	queue := j.queue
	j.queue = nil
	j.queueMu.Unlock()

	var tools []run.Event
	for i, s := range queue {
		if s == own && i == len(queue)-1 {
			tools = s.tools
			break
		}
		<-s.ready
		j.append(s, s.tools)
	}
	all := append(tools, events...) //nolint:gocritic // tools is spent
	j.append(own, all)
	copy(events, all[len(tools):])
}

func (j *journal) append(s *step, events []run.Event) {
	if s.err != nil && j.snapshotErr == nil {
		j.snapshotErr = fmt.Errorf("take a snapshot: %w", s.err)
		j.warn("The agent goes on, but its files are not recorded: %v", j.snapshotErr)
	}
	for i := range events {
		j.count++
		events[i].Number, events[i].Snapshot = j.count, s.snapshot
	}
	if j.err != nil || len(events) == 0 {
		return
	}
	if err := j.writer.Append(j.ctx, s.body, events...); err != nil {
		j.failLocked(fmt.Errorf("store event %d: %w", events[0].Number, err))
		return
	}
	for _, e := range events {
		if j.opts.OnEvent(e); j.opts.Audit != nil {
			if err := j.opts.Audit(e); err != nil {
				j.failLocked(err)
			}
		}
	}
}

// offRecord returns why a strict tape must not go on, if it must not.
func (j *journal) offRecord() error {
	if j == nil || j.opts.Audit == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := cmp.Or(j.err, j.snapshotErr); err != nil {
		return fmt.Errorf("the run stops, since it must not act off the record: %w", err)
	}
	return nil
}

// warn tells of a failure that the agent outlives. A strict tape's error tells instead.
func (j *journal) warn(format string, err error) {
	if j.opts.Audit == nil {
		j.opts.Warn(fmt.Sprintf(format, err))
	}
}

func (j *journal) fail(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failLocked(err)
}

func (j *journal) failLocked(err error) {
	if j.err == nil {
		j.err = err
		j.warn("The agent goes on, but nothing more is recorded: %v", err)
	}
}

// finish appends the calls that got no result, and returns the first failure.
func (j *journal) finish(unanswered []*call, end run.Hash) error {
	events := make([]run.Event, len(unanswered))
	for i, c := range unanswered {
		tool := c.ToolCall
		tool.Unanswered, tool.Result = true, run.Result{Output: []byte("null")}
		events[i] = toolEvent(tool, c.askedAt)
	}
	last := readyStep()
	last.snapshot = end
	j.commit(last, events)

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return j.err
	}
	return j.snapshotErr
}
