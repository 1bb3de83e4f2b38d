package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/run"
)

// Bounds on what a Job keeps.
const (
	maxJobNotes  = 20
	maxJobText   = 2 << 10 // the start of a note, or of a failure
	maxJobOutput = 16 << 10
	// Of a request that diverged: the fields, and the stretches of text in each.
	maxJobChanges = 20
	maxJobSpans   = 50
)

// A job collects what a fork or resumption would have told a terminal.
type job struct {
	id     string
	cancel context.CancelFunc
	// settled is closed once first or refusal is set, and done when all is over.
	settled, done chan struct{}
	first         run.Metadata
	refusal       error

	mu     sync.Mutex
	state  Job
	output []byte
	// left is the state in which the job left its run.
	left standing
}

func (j *job) spec() Spec {
	return Spec{Name: j.id, Stdout: j, Stderr: j, Note: j.note, Warn: j.note, Started: j.started}
}

func (j *job) started(m run.Metadata) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.first, j.state.Running = m, true
	close(j.settled)
}

func (j *job) hasStarted() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.first.ID != ""
}

func (j *job) note(text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.state.Notes) == maxJobNotes {
		j.state.Notes = j.state.Notes[1:]
	}
	j.state.Notes = append(j.state.Notes, jobText(withoutFlags(text)))
}

// Write keeps the end of the command's output.
func (j *job) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.output = append(j.output, p...); len(j.output) > 2*maxJobOutput {
		j.output = slices.Clone(j.output[len(j.output)-maxJobOutput:])
	}
	return len(p), nil
}

// conclude takes how the work ended, and the run as it then stood.
func (j *job) conclude(d *Divergence, failure error, cancelled bool, left run.Metadata) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state.Running, j.left = false, standingOf(left)
	switch {
	case j.first.ID == "":
		j.refusal = cmp.Or(failure, errors.New("the agent did not start"))
	case cancelled && (d == nil || left.ID != ""):
	case d != nil:
		outcome := "the agent left the run before the edit, so no model was called and nothing was stored"
		if j.state.Base == "" {
			outcome = "the agent left the run before its end, so no model was called and the run is as it was"
		}
		j.state.Failure, j.state.Divergence = jobText(outcome+": "+d.Message), boundDivergence(*d)
	case failure != nil:
		j.state.Failure = jobText(Plainly(failure))
	}
}

func (j *job) report() (Job, standing) {
	j.mu.Lock()
	defer j.mu.Unlock()
	report := j.state
	report.Notes = append([]string{}, report.Notes...)
	report.Output = strings.ToValidUTF8(string(j.output[max(0, len(j.output)-maxJobOutput):]), "\uFFFD")
	return report, j.left
}

// boundDivergence keeps the first changes of d, and the start of each stretch of text.
func boundDivergence(d Divergence) *Divergence {
	d.Message, d.Changes = jobText(d.Message), slices.Clone(d.Changes[:min(len(d.Changes), maxJobChanges)])
	for i, c := range d.Changes {
		spans := slices.Clone(c.Spans[:min(len(c.Spans), maxJobSpans)])
		for k := range spans {
			spans[k].Text = jobText(spans[k].Text)
		}
		d.Changes[i].Spans = spans
	}
	return &d
}

// jobText returns a copy of the start of text, which keeps no more of it in memory.
func jobText(text string) string {
	if len(text) > maxJobText {
		return strings.ToValidUTF8(text[:maxJobText], "") + "…"
	}
	return strings.Clone(text)
}
