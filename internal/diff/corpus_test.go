package diff_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/diff/difftest"
	"github.com/retake/retake/internal/importer"
	"github.com/retake/retake/internal/testenv"
	"github.com/retake/retake/internal/wire"
)

func TestRealRuns(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testenv.Corpus(t), "runs", "tau-bench-airline.json"))
	if err != nil {
		t.Fatal(err)
	}
	runs, err := importer.Read("airline.json", data)
	if err != nil {
		t.Fatal(err)
	}
	blobs := new(difftest.Blobs)
	for _, r := range runs {
		for i, e := range r.Events {
			if e.Exchange != nil {
				e.Exchange.Request = blobs.Add(r.Request(i))
			}
		}
	}
	// Against an empty run, each model call must list the person's turn that it
	// adds and nothing of the history.
	for _, r := range runs {
		c, err := diff.Runs(t.Context(), blobs, diff.Side{}, diff.Side{Metadata: r.Metadata, Events: r.Events})
		if err != nil {
			t.Fatal(err)
		}
		for i, row := range c.Rows {
			x := r.Events[i].Exchange
			if x == nil {
				continue
			}
			messages := wire.ReadRequest(x.Format, r.Request(i)).Messages
			blocks := messages[len(messages)-1].Content
			got, want := "", blocks[len(blocks)-1].Text
			if len(row.Changes) > 0 && row.Changes[0].Field == diff.FieldPrompt {
				got = row.Changes[0].Spans[0].Text
			}
			if got != want {
				t.Errorf("%s, event %d adds %q, want %q", r.Metadata.ID, i+1, got, want)
			}
		}
	}
}
