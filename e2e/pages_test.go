package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// countedEvents returns a model call and the tool call that it asks for, with ids that count from 0.
func countedEvents(output string) []object {
	call := modelEvent("scripted", "Look.", "")
	call["response"] = object{"content": []object{{"type": "tool_use", "id": "c", "name": "look", "input": object{}}}}
	events := []object{toolEvent("first", "one"), call, toolEvent("look", output).and(object{"arguments": object{}})}
	for i, e := range events {
		e["id"] = strconv.Itoa(i)
	}
	return events
}

func TestPagesOfOddImports(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.importRun(object{"id": "base", "cost_usd": 99}, countedEvents("red")...)
	for id, number := range map[string]int{"wrong": 1, "far": 1e15} {
		w.importRun(object{"id": id, "base_run_id": "base", "fork_point": object{"event_id": "2", "number": number}, "edit": object{"output": "blue"}}, countedEvents("blue")...)
	}
	w.importRun(object{"id": "empty"})
	w.importRun(object{"id": "long"}, toolEvent("look", strings.Repeat("x", 200<<10)+"the end"))
	s := w.server()

	for _, id := range []string{"wrong", "far"} {
		s.get(http.StatusOK, "/runs/"+id).says("Forked at event 3", "<del>red</del><ins>blue</ins>")
	}
	s.get(http.StatusOK, "/runs/base?event=3").says(`<a href="?event=2">event 2</a>`)
	s.get(http.StatusOK, "/api/runs/base").has(`@keys.#(=="cost_usd")#`, "[]", "original_cost_usd", "99")
	s.get(http.StatusOK, "/runs/empty").says("There is no event to show.")
	s.get(http.StatusOK, "/runs/empty?with=base").says("The runs part at event 1")
	s.get(http.StatusNotFound, "/runs/base?with=gone").says("This store has no run &#34;gone&#34;")
	s.get(http.StatusOK, "/runs/long?event=1&tab=raw").says("of=event")
	s.get(http.StatusOK, "/parts/runs/long/text?event=1&of=event&from=150000").says("the end")
}

func TestPagesOfALiveRun(t *testing.T) {
	d := newDesk(t)
	d.record("whole", "echo one", "echo two", "echo three")
	w, next := d.paced()
	recording := w.start("record", "--name", "live", "--", "agent", doing("echo one", "echo two", "echo three"))
	s := d.server()
	recording.await("Recording live")
	next()
	s.follow("live", "").await("event")
	for _, path := range []string{"/runs/whole?with=live", "/runs/live?with=whole"} {
		if page := s.get(http.StatusOK, path).says("which the running side has not come to"); strings.Contains(page.stdout, "No event differs") {
			t.Errorf("%s takes a run that is half done for the same as a whole one", path)
		}
	}

	deep := s.get(http.StatusOK, "/runs/whole?event=2&tab=files&path="+strings.Repeat("a/", 4000)).says("The folder has no a/a/")
	if len(deep.stdout) > 100<<10 {
		t.Errorf("a long path that names nothing gives a page of %d bytes", len(deep.stdout))
	}
}
