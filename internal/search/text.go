package search

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"hash/maphash"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/wire"
)

const (
	// maxNesting bounds how often JSON within a JSON string is read as JSON again.
	maxNesting = 4
	// minMedia is the length below which base64 is taken for text.
	minMedia = 64
	// stride is how many events are read from the store at once.
	stride = 32
)

// A reading goes through a run's events in order, and gives the text of each.
type reading struct {
	blobs *store.Reader
	// done counts the events that have been given, and ahead has some that follow.
	done  int
	ahead []run.Event

	scanner *wire.Scanner
	// seen has the strings of the run so far, which its requests repeat.
	seen map[uint64]bool
	seed maphash.Seed
}

// A sink takes the strings of one event. They are valid UTF-8.
type sink func(text string, fromRequest bool)

func newReading(blobs *store.Reader, done int) *reading {
	return &reading{blobs: blobs, done: done, scanner: wire.NewScanner(&wire.Mask{}), seen: map[uint64]bool{}, seed: maphash.MakeSeed()}
}

// resume returns a reading of r that has passed some events, and the last of
// those. It recalls the last request among them, so that the next adds little.
func resume(ctx context.Context, s *store.Store, r *store.Summary, done int) (*reading, run.Event, error) {
	g := newReading(s.Reader(), done)
	from := max(done-stride, 0)
	events, err := g.blobs.Log(r).Events(ctx, from+1, done-from)
	if len(events) == 0 {
		return g, run.Event{}, err
	}
	for i := len(events) - 1; i >= 0; i-- {
		if err = g.text(ctx, events[i], func(string, bool) {}); events[i].IsModelCall() {
			break
		}
	}
	return g, events[len(events)-1], err
}

// next returns the next event of r, which must have one. An event that cannot be
// read is passed too.
func (g *reading) next(ctx context.Context, r *store.Summary) (e run.Event, err error) {
	g.done++
	if len(g.ahead) == 0 {
		log := g.blobs.Log(r)
		if g.ahead, err = log.Events(ctx, g.done, stride); err != nil {
			if g.ahead, err = log.Events(ctx, g.done, 1); err != nil {
				return e, err
			}
		}
	}
	e, g.ahead = g.ahead[0], g.ahead[1:]
	return e, nil
}

// text gives what an event said or did: of its request, only what is new to the
// run. If the request cannot be read, it still gives the rest.
func (g *reading) text(ctx context.Context, e run.Event, to sink) (err error) {
	own := func(texts ...string) {
		for _, text := range texts {
			g.spell(text, 0, func(s string) { to(s, false) })
		}
	}
	switch {
	case e.Exchange != nil:
		x := e.Exchange
		var body []byte
		if body, err = g.blobs.Blob(ctx, x.Request); err == nil {
			g.scanner.Scan(x.Format, body).NewText(func(text string) {
				if !g.seen[maphash.String(g.seed, text)] {
					g.spell(text, 0, func(s string) { to(s, true) })
				}
			})
		}
		reply := wire.ReadResponse(x)
		own(x.Prompt, x.Error, reply.Error) // a person may say the same twice
		for _, block := range reply.Content {
			own(block.Thinking, block.Text)
		}
	case e.Tool != nil:
		t := e.Tool
		own(t.Name, string(run.Canonical(t.Arguments)), t.Result.Error, run.Result{Output: t.Result.Output}.Text())
	case e.Decision != nil:
		own(e.Decision.Label, e.Decision.Decision, e.Decision.Reasoning, string(e.Decision.Alternatives))
	}
	return err
}

// spell gives text, less any media in it. Of JSON it also gives, and first, each
// string that is written with escapes.
func (g *reading) spell(text string, depth int, give func(string)) {
	g.seen[maphash.String(g.seed, text)] = true
	if text == "" || isMedia(text) {
		return
	}
	pieces, from := []string{}, 0
	if depth < maxNesting && isJSON(text) {
		for start, end := nextString(text, 0); start >= 0; start, end = nextString(text, end) {
			value := text[start+1 : end-1]
			escaped := strings.Contains(value, `\`)
			if escaped {
				value = gjson.Parse(text[start:end]).Str
			}
			switch {
			case isMedia(value):
				pieces, from = append(pieces, text[from:start+1]), end-1
			case escaped:
				g.spell(value, depth+1, give)
			default:
				g.seen[maphash.String(g.seed, value)] = true
			}
		}
	}
	for _, piece := range append(pieces, text[from:]) {
		give(strings.ToValidUTF8(piece, "\uFFFD"))
	}
}

func isJSON(text string) bool {
	trimmed := strings.TrimLeft(text, " \t\r\n")
	return trimmed != "" && strings.ContainsRune(`{["`, rune(trimmed[0])) && json.Valid([]byte(text))
}

// nextString returns the extent of the first string in valid JSON from an
// offset outside any, quotes included. Start is -1 if there is none.
func nextString(text string, from int) (start, end int) {
	if start = strings.IndexByte(text[from:], '"'); start < 0 {
		return -1, -1
	}
	start += from
	for end = start + 1; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return start, end + 1
}

// isMedia reports whether text is nothing but base64, of a data URL or of what
// starts like a picture, a sound, a film or a document.
func isMedia(text string) bool {
	if len(text) < minMedia {
		return false
	}
	if head, _, ok := strings.Cut(text[:min(len(text), 2*minMedia)], ";base64,"); ok && strings.HasPrefix(head, "data:") {
		return isBase64(text[len(head)+len(";base64,"):])
	}
	start, err := base64.StdEncoding.DecodeString(text[:minMedia])
	if err != nil {
		return false
	}
	switch kind, format, _ := strings.Cut(http.DetectContentType(start), "/"); {
	case format == "bmp": // its mark is two letters, with which any word may start
		return false
	case kind == "image", kind == "audio", kind == "video", format == "pdf", format == "zip", format == "ogg":
		return isBase64(text)
	}
	return false
}

func isBase64(text string) bool {
	for _, c := range []byte(strings.TrimRight(text, "=")) {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '/' || c > '9') && c != '+' {
			return false
		}
	}
	return true
}
