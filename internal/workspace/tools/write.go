package tools

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/memory"
)

// maxName bounds the bytes of one name in a path.
const maxName = 255

// How a result tells of a write, for Observe to read.
const (
	wrotePrefix    = "Wrote "
	changedPrefix  = "the command wrote "
	unnamedPrefix  = "other files that the command wrote: "
	appendedPrefix = "the log's new entry starts at line "
)

func (b *Box) writeFile(_ context.Context, a arguments) (string, error) {
	name, err := cleanPath(a.text["path"])
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, whereToWrite)
	}
	v := b.view()
	if err := v.mayWrite(name, a.text["path"]); err != nil {
		return "", fmt.Errorf("cannot write %s: %w; %s", display(name), err, whereToWrite)
	}
	content, first, remarks, err := b.store(v, name, a.text["content"])
	if err != nil {
		return "", err
	}
	text, _ := workspace.Text(content)
	out := fmt.Sprintf("%s%s (%s).\n", wrotePrefix, name, units.Count(countLines(text), "line"))
	if name == workspace.AgentLog {
		out += note("%s%d", appendedPrefix, first)
	}
	if v = b.view(); v.hides(name) {
		remarks = append(remarks, "its sensitivity is above this run's, so no tool will show it")
	}
	var broken []string
	for _, r := range b.checker(v, name).file(name, first) {
		if r.Status.Broken() {
			broken = append(broken, fmt.Sprintf("broken citation %s: %s", r.Target, r.Reason))
		}
	}
	return finish(out + notes(remarks, "notes") + notes(broken, "broken citations")), nil
}

// store writes the content that an agent gave to a path that mayWrite allows. It
// returns the file as stored, and the line at which the new content starts.
func (b *Box) store(v *view, name, given string) (content []byte, first int, remarks []string, err error) {
	content, first = []byte(given), 1
	switch {
	case strings.ContainsRune(given, 0):
		err = errors.New("the content has a NUL character, and only text may be written")
	case len(given) > workspace.MaxFile: // refused below, before any work on it
	case name == workspace.AgentLog:
		content, first, err = v.extendLog(given)
	case workspace.Within(name, workspace.Candidates):
		if content, remarks, err = memory.Propose(v, name, content, b.config.Run, b.config.Now); err != nil {
			return nil, 0, nil, err
		}
	}
	if err == nil && len(content) > workspace.MaxFile {
		err = fmt.Errorf("it would have %s, and the limit for a file is %d MiB", units.Size(int64(len(content))), workspace.MaxFile>>20)
	}
	if err == nil {
		err = v.replace(name, content)
	}
	if err != nil {
		return nil, 0, nil, fmt.Errorf("cannot write %s: %w", name, err)
	}
	return content, first, remarks, nil
}

// extendLog returns the agent's log with an entry added, and the entry's first line.
// An entry that starts with the whole log adds only the rest.
func (v *view) extendLog(entry string) (content []byte, first int, err error) {
	log, err := workspace.ReadText(v, workspace.AgentLog)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	kept := log
	if raw, err := fs.ReadFile(v, workspace.AgentLog); err == nil && utf8.Valid(raw) && bytes.IndexByte(raw, '\n') >= 0 {
		kept = string(raw) // with the line ends that an editor gave it
	}
	if log != "" {
		log, kept = finish(log)+"\n", finish(kept)+"\n"
	}
	if entry != "" {
		entry = strings.TrimPrefix(finish(entry)+"\n", log)
	}
	return []byte(kept + entry), countLines(log) + 1, nil
}

// mayWrite says why a clean path may not be written. No write goes through a
// link, so the path alone decides what it changes.
func (v *view) mayWrite(name, given string) error {
	switch access := workspace.AccessOf(name); {
	case strings.HasSuffix(given, "/") || workspace.AccessOf(name+"/x") == workspace.Write && access != workspace.Write:
		return errors.New("the path must name a file, and not a folder")
	case access == workspace.Hidden && workspace.AccessOf(path.Dir(name)+"/x") != workspace.ReadOnly:
		return errors.New("the names .git and .env* are reserved")
	case access != workspace.Write && access != workspace.Append:
		return errors.New("that place is read-only")
	}
	if err := workspace.CheckPath(name); err != nil {
		return err
	}
	at := "."
	for part := range strings.SplitSeq(name, "/") {
		if at = join(at, part); len(part) > maxName || isAlias(part) {
			return errors.New("the file system does not allow that name")
		}
		if v.hides(at) {
			return errors.New("that name is not available, so choose another")
		}
		info, err := v.root.Lstat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return cause(err)
		case info.Mode()&fs.ModeSymlink != 0:
			return fmt.Errorf("%s is a link, and nothing is written through one", at)
		case at != name && !info.IsDir():
			return fmt.Errorf("%s is not a folder", at)
		case at == name && info.IsDir():
			return errors.New("it is a folder")
		case at == name && !info.Mode().IsRegular():
			return errSpecial
		}
	}
	return nil
}

// replace puts a whole new file at a path that mayWrite allows, so that no reader
// sees a part of it, and another hard link to the old one keeps what it had.
func (v *view) replace(name string, content []byte) error {
	if err := v.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return cause(err)
	}
	draft := join(path.Dir(name), ".retake-"+rand.Text())
	f, err := v.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return cause(err)
	}
	if old, missing := v.root.Lstat(name); missing == nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	if _, err = f.Write(content); err == nil {
		err = f.Sync()
	}
	if closed := f.Close(); err == nil {
		err = closed
	}
	if err == nil {
		err = v.root.Rename(draft, name)
	}
	if err != nil {
		_ = v.root.Remove(draft) // the first failure is the one to tell
		return cause(err)
	}
	return nil
}
