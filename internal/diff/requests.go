package diff

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/wire"
)

// settings are a model call's model, system prompt and tools.
type settings struct {
	model  string
	system unique.Handle[string]
	tools  []tool
}

// A tool is one that a request offers. Every request repeats it, so it is interned.
type tool struct {
	name       string
	definition unique.Handle[string]
}

func settingsOf(request wire.Request) settings {
	s := settings{model: strings.Clone(request.Model), system: unique.Make(request.System)}
	for _, t := range request.Tools {
		definition := joinLines([]string{t.Type, t.Description, canonical(t.InputSchema)})
		s.tools = append(s.tools, tool{strings.Clone(cmp.Or(t.Name, t.Type)), unique.Make(definition)})
	}
	slices.SortStableFunc(s.tools, func(s, t tool) int { return strings.Compare(s.name, t.name) })
	return s
}

// A requestReader loads requests for one goroutine. It parses of each only what
// the one before did not have, so they are best read in order.
type requestReader struct {
	src snapshot.Source
	// read counts the bytes loaded.
	read   int
	cutter wire.Cutter

	// A request with these settings had opening up to the end of its first turn,
	// and tail after its last.
	format        run.Format
	opening, tail []byte
	settings      settings
}

// load completes c with its exchange's request, unless that is done.
func (r *requestReader) load(ctx context.Context, c *content) error {
	if !c.unread {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	x := c.event.Exchange
	var body []byte
	if !x.Request.IsZero() {
		var err error
		if body, err = r.src.Blob(ctx, x.Request); err != nil {
			return fmt.Errorf("read the request of event %d: %w", c.event.Number, err)
		}
	}
	c.unread, r.read = false, r.read+len(body)
	if !c.isModelCall() {
		_, query, _ := strings.Cut(x.Path, "?")
		c.input = field{FieldRequest, joinLines([]string{query, canonical(body)})}
		return nil
	}
	var messages []wire.Message
	c.settings, messages = r.parse(x.Format, body, c.opens)
	c.model = cmp.Or(c.model, x.Model)
	// The copy lets go of the request, which may be far larger.
	c.input = field{FieldPrompt, strings.Clone(c.added(messages))}
	return nil
}

// parse returns a request's settings, and its messages from the model's last
// turn on, less what their tool results say. With all set, or if there is no
// such turn, it returns all of them whole.
func (r *requestReader) parse(f run.Format, body []byte, all bool) (settings, []wire.Message) {
	bounds := r.cutter.Cut(f, body)
	items := map[int][]byte{}
	item := func(i int) []byte {
		if items[i] == nil {
			items[i] = wire.WithoutResults(f, body[bounds[i][0]:bounds[i][1]])
		}
		return items[i]
	}
	role := func(i int) string { return wire.ReadMessage(f, item(i)).Role }
	last := history(len(bounds), role) - 1
	if all || last <= 0 {
		request := wire.ReadRequest(f, body)
		return settingsOf(request), request.Messages
	}
	recent := slices.Clone(item(last))
	for i := last + 1; i < len(bounds); i++ {
		recent = append(append(recent, ','), item(i)...)
	}
	request := wire.ReadRequest(f, slices.Concat([]byte(`{"messages":[`), recent, []byte("]}")))

	// The messages that open the conversation may be its system prompt, and any may offer tools.
	tail := body[bounds[len(bounds)-1][1]:]
	if r.opening != nil && f == r.format && len(request.Tools) == 0 && bytes.HasPrefix(body, r.opening) && bytes.Equal(tail, r.tail) {
		return r.settings, request.Messages
	}
	first := 0
	for role(first) == wire.RoleSystem {
		first++
	}
	s := settingsOf(wire.ReadRequest(f, slices.Concat(body[:bounds[first][0]], recent, tail)))
	if len(request.Tools) == 0 {
		r.format, r.opening, r.tail, r.settings = f, body[:bounds[first][1]], tail, s
	}
	return s, request.Messages
}
