package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/analyst"
	"github.com/retake/retake/internal/workspace/shell"
)

// This file replays, forks and resumes the runs of the agent in a workspace.

func isAnalysts(m run.Metadata) bool {
	return m.Workflow == run.WorkflowWorkspace && m.Workspace != nil && m.Agent != nil && m.Agent.Detached == nil
}

// EditsFiles reports whether a fork of m can change a file with no command to
// confirm. Its Fork then needs no At.
func EditsFiles(m run.Metadata) bool { return isAnalysts(m) }

func (e *Engine) briefOf(ctx context.Context, m run.Metadata) (*analyst.Brief, error) {
	data, err := e.store.Reader().Blob(ctx, m.Workspace.Brief)
	if err != nil {
		return nil, fmt.Errorf("read the brief of run %q: %w", m.ID, err)
	}
	return analyst.ReadBrief(data)
}

// analystAgain returns the agent of a replay, which needs no folder.
func (e *Engine) analystAgain(m run.Metadata) session.Program {
	return func(ctx context.Context, t *tape.Tape) (string, error) {
		brief, err := e.briefOf(ctx, m)
		if err != nil {
			return "", err
		}
		answer, _, err := analyst.Analyst{Brief: brief, Tape: t, Source: e.store.Reader()}.Run(ctx, world{}.loop(m.Agent, t))
		if _, more := t.Upcoming(); err == nil && !more {
			answer = cmp.Or(m.Answer, answer) // with the marks that the check then made
		}
		return answer, err
	}
}

// isForeign reports whether a run, or one that it descends from, was imported.
func isForeign(m run.Metadata) bool { return m.Imported || m.Workspace.Dir == "" }

// shellAgain says how bash runs when a run goes on.
func shellAgain(ctx context.Context, m run.Metadata, brief *analyst.Brief, spec Spec) shell.Mode {
	if !brief.HasBash() {
		return shell.Off
	} else if isForeign(m) {
		spec.Note("bash is off, since a command that came with an imported run is never executed.")
		return shell.Off
	}
	return chooseShell(ctx, spec.NoSandbox, spec.Warn)
}

// copyDesk opens a desk in a copy of base's workspace, for the run with this id.
func (e *Engine) copyDesk(ctx context.Context, base run.Metadata, id string, spec Spec) (*desk, error) {
	brief, err := e.briefOf(ctx, base)
	if err != nil {
		return nil, err
	}
	at, err := e.host.CopyDesk(ctx, base)
	if err != nil {
		return nil, err
	}
	return e.openDesk(at, id, base.Workspace, brief, shellAgain(ctx, base, brief, spec))
}

func (e *Engine) forkAnalyst(ctx context.Context, r Run, f Fork, spec Spec) (none session.Outcome, err error) {
	base := r.Metadata
	if base.Status == run.StatusRunning {
		return none, fmt.Errorf("run %q is still running", base.ID)
	}
	if f.Edit.Files, err = cleanPaths(f.Edit.Files); err != nil {
		return none, err
	}
	for _, file := range f.Edit.Files {
		if workspace.AccessOf(file.Path) == workspace.Hidden {
			return none, fmt.Errorf("--file %s: no tool can see that file, so it would change nothing", file.Path)
		}
	}
	spec.Name = cmp.Or(spec.Name, run.NewID())
	d, err := e.copyDesk(ctx, base, spec.Name, spec)
	if err != nil {
		return none, err
	}
	defer d.close(spec.Warn)
	if asked, err := agent.ChooseModel(e.settings(), f.Edit.Model); f.At == "" && (f.Edit.System != nil || f.Edit.Model != "" && (err != nil || asked != modelAfter(base.Agent, base.Edits))) {
		f.At = "1" // since these hold from the start too
	}
	at, script, err := d.branch(ctx, r, f, spec.Note)
	if err != nil {
		return none, err
	}
	m, live, err := e.builtInFork(ctx, r, at, f, &script, spec)
	if err != nil {
		return none, err
	}
	w := *base.Workspace
	if w.Read, w.Changed, w.Citations = nil, nil, nil; isForeign(base) {
		w.Dir = ""
	}
	m.Workspace = &w
	return e.host.StartWork(ctx, m, &script, spec, d.analyst(ctx, m, live))
}

// branch returns the event at which a fork is made, and its script. With no
// event named, that is the first tool call to which the changed files matter.
func (d *desk) branch(ctx context.Context, r Run, f Fork, note func(string)) (at run.Event, script tape.Script, err error) {
	whole := tape.Script{Events: r.Events, Edits: r.Metadata.Edits}
	if f.At != "" {
		if at, err = r.Event(f.At); err == nil {
			script, err = tape.Branch(whole, at.Number, f.Edit)
		}
		return at, script, err
	}
	if at, err = r.Event(strconv.Itoa(len(r.Events))); err != nil {
		return at, script, err
	}
	if _, err = tape.Branch(whole, at.Number, f.Edit); err != nil { // before any tool runs
		return at, script, err
	}
	affected, err := d.firstAffected(ctx, r, f.Edit.Files)
	if err != nil {
		return at, script, err
	}
	if affected.Number == 0 {
		note("No tool gives another result with that change, so the fork keeps all of the run.")
		whole.Edits = append(slices.Clone(whole.Edits), run.AppliedEdit{Edit: f.Edit, At: at.Number, Shared: at.Number, Snapshot: at.Snapshot})
		return at, whole, nil
	}
	note(fmt.Sprintf("The change first matters at event %d, so the fork goes on from there.", affected.Number))
	if script, err = tape.Branch(whole, affected.Number, f.Edit); err == nil {
		// The files that the base had changed stay so, though the fork may part from it sooner.
		own := &script.Edits[len(script.Edits)-1]
		own.Files = slices.Concat(filesPending(whole.Edits, own.Shared), own.Files)
	}
	return affected, script, err
}

// filesPending returns the edited files that no snapshot up to the event numbered n has.
func filesPending(edits []run.AppliedEdit, n int) (files []run.FileEdit) {
	for _, edit := range edits {
		if edit.Shared >= n {
			files = append(files, edit.Files...)
		}
	}
	return files
}

// firstAffected runs a run's tool calls again with some files changed, and returns
// the first that gives another result, or the zero Event. It leaves the desk as new.
func (d *desk) firstAffected(ctx context.Context, r Run, files []run.FileEdit) (affected run.Event, err error) {
	before := r.Metadata.StartSnapshot
	for _, event := range r.Events {
		if t := event.Tool; t != nil && !t.Edited && slices.ContainsFunc(d.brief.Tools, named(t.Name)) {
			again := run.ToolCall{Name: t.Name, Arguments: t.Arguments}
			if err := d.Set(ctx, before, slices.Concat(filesPending(r.Metadata.Edits, event.Number-1), files)); err != nil {
				return affected, err
			}
			if err := d.box.Call(ctx, &again); err != nil {
				return affected, err
			}
			if again.Result.Text() != t.Result.Text() || again.Result.Error != t.Result.Error {
				affected = event
				break
			}
		}
		if before = cmp.Or(event.Snapshot, before); event.Tool != nil {
			d.box.Observe(*event.Tool)
		}
	}
	return affected, errors.Join(d.Set(ctx, r.Metadata.StartSnapshot, nil), d.newBox())
}

// resumeAnalyst goes on with a run in its workspace, or with a fork in a copy.
func (e *Engine) resumeAnalyst(ctx context.Context, r Run, a *run.Agent, live world, spec Spec) (none session.Outcome, err error) {
	m := r.Metadata
	spec.Name = m.ID
	var d *desk
	if m.BaseRunID != "" || isForeign(m) {
		d, err = e.copyDesk(ctx, m, m.ID, spec)
	} else {
		var brief *analyst.Brief
		var release func()
		if brief, err = e.briefOf(ctx, m); err == nil {
			_, err = workspace.Find(m.Workspace.Dir)
		}
		if err == nil {
			release, err = lockWorkspace(ctx, m.Workspace.Dir, spec)
		}
		if err != nil {
			return none, err
		}
		defer release()
		d, err = e.sitDown(m.Workspace, brief, shellAgain(ctx, m, brief, spec), spec, len(r.Events)+1)
	}
	if err != nil {
		return none, err
	}
	defer d.close(spec.Warn)
	going := m
	going.Agent = a
	return e.host.ResumeWork(ctx, m, r.Events, a, spec, d.analyst(ctx, going, live))
}
