package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"maps"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/retake/retake/internal/browsertest"
	"github.com/retake/retake/internal/providertest"
)

// chromium is the browser that the tests share. TestMain closes it.
var chromium browsertest.Browser

// Parts of the pages that many tests look at.
const (
	selectedCard = ".card[aria-current]"
	listedRuns   = "tr[data-run] .id"
	forkStatus   = ".head.fork .status"
	forkButton   = "#fork button.primary"
	formAlert    = "#fork [role=alert]"
)

func (w *world) browse(address string) *browsertest.Page {
	w.t.Helper()
	return chromium.Open(w.t, address)
}

// fileURL returns the address of a file in the project.
func (w *world) fileURL(name string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(w.path(name)), "/")}).String()
}

// card returns the selector of an event's card. A run that is shown alone has the side "".
func card(side string, number int) string {
	return fmt.Sprintf(`.card[data-side=%q][data-number="%d"]`, side, number)
}

// section returns the selector of one of the inspector's sections.
func section(key string) string { return "#inspector details[data-key=" + key + "]" }

// inspects waits until the inspector shows an event, and the texts.
func inspects(p *browsertest.Page, side string, number int, texts ...string) {
	p.Sees(fmt.Sprintf(`.pane:not([aria-busy]) #inspector[data-side=%q][data-number="%d"]`, side, number), texts...)
}

// selects waits until an event is inspected, and its card is marked and in view.
func selects(p *browsertest.Page, side string, number int) {
	inspects(p, side, number)
	p.Sees(card(side, number) + "[aria-current]")
	p.Until(`(box => box.top >= 0 && box.top < innerHeight)(document.querySelector(%s).getBoundingClientRect())`, selectedCard)
}

// openTab clicks one of the inspector's tabs, and waits for it.
func openTab(p *browsertest.Page, name string) {
	p.Click(".pane:not([aria-busy]) .tabs a", name)
	p.Sees(".tabs [aria-current]", name)
}

// unfold opens all of the inspector, and waits for the parts that this loads.
func unfold(p *browsertest.Page) {
	p.Until(`(() => {
		for (const fold of document.querySelectorAll("#inspector details")) fold.open = true;
		const part = document.querySelector("#inspector [data-part]");
		part?.scrollIntoView();
		return !part;
	})()`)
}

// paced starts a provider that obeys, but gives each reply only once next is called.
func (d *desk) paced() (w *world, next func()) {
	turns := make(chan struct{}, 100)
	p := providertest.New(d.t, func(turn providertest.Turn) providertest.Reply {
		select {
		case <-turns:
		case <-d.t.Context().Done():
		}
		return obey(turn)
	})
	return d.with(p.Env()...), func() { turns <- struct{}{} }
}

// An object is a piece of a fictional run in the JSON run format.
type object map[string]any

// and returns a copy with more fields.
func (o object) and(more object) object {
	c := maps.Clone(o)
	maps.Copy(c, more)
	return c
}

// importRun stores a run. Event n has the id "en" unless it has its own, and takes a second.
func (w *world) importRun(metadata object, events ...object) {
	w.t.Helper()
	whole := make([]object, len(events))
	for i, e := range events {
		whole[i] = object{"id": fmt.Sprint("e", i+1), "timestamp": 1_750_000_000_000 + 1000*i, "duration_ms": 1000}.and(e)
	}
	file := filepath.Join(w.t.TempDir(), "run.json")
	w.write(file, asJSON(object{"metadata": object{"created_at": "2025-06-15T15:06:40Z", "workflow": "fictional"}.and(metadata), "events": whole}))
	w.ok("import", file)
}

func toolEvent(name, output string) object {
	return object{"type": "tool_call", "tool": name, "arguments": object{"sku": "MUG-1"}, "result": object{"output": output}}
}

func failedEvent(name, why string) object {
	return toolEvent(name, "").and(object{"result": object{"output": nil, "error": why}})
}

func modelEvent(model, prompt, reply string) object {
	return object{
		"type":     "llm_call",
		"request":  object{"model": model, "messages": []object{{"role": "user", "content": prompt}}},
		"response": object{"content": []object{textBlock(reply)}, "stop_reason": "end_turn", "usage": object{"input_tokens": 100, "output_tokens": 10}},
	}
}

// askingEvent returns a model call that asks for the call that toolEvent answers.
func askingEvent(model, prompt, tool string) object {
	call := object{"type": "tool_use", "id": "call_1", "name": tool, "input": object{"sku": "MUG-1"}}
	return modelEvent(model, prompt, "").and(object{"response": object{"content": []object{call}}})
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

// imageBlock holds a PNG of 3 by 2 pixels.
func imageBlock() object {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 3, 2))) // a buffer takes it
	return object{"type": "image", "source": object{"type": "base64", "media_type": "image/png", "data": base64.StdEncoding.EncodeToString(data.Bytes())}}
}

// importTeapot stores a run whose event 1 is a model call with something for each of the inspector's sections.
func (w *world) importTeapot() {
	w.t.Helper()
	w.importRun(object{"id": "teapot"}, object{
		"type": "llm_call",
		"request": object{
			"model": "claude-sonnet-4-6", "system": "You keep a **fictional** shop.", "params": object{"max_tokens": 512},
			"tools": []object{{"name": "stock", "description": "Counts what is left.", "input_schema": object{"type": "object"}}},
			"messages": []object{
				{"role": "user", "content": "Good morning."}, {"role": "assistant", "content": "How can I help?"},
				{"role": "user", "content": []object{textBlock("Have you this teapot?"), imageBlock()}},
			},
		},
		"response": object{
			"content": []object{
				{"type": "thinking", "thinking": "That is the blue one."},
				textBlock("I will *look*. See [the list](https://shop.example/).\n\n| sku | colour |\n| - | - |\n| POT-1 | blue |\n\n```go\nreturn \"pot\" // one\n```"),
				{"type": "tool_use", "id": "call_1", "name": "stock", "input": object{"sku": "POT-1"}},
			},
			"stop_reason": "tool_use", "request_id": "msg_teapot",
			"usage": object{"input_tokens": 1000, "output_tokens": 200, "cache_read_input_tokens": 30_000},
		},
	}, toolEvent("stock", `{"left":3,"sku":"POT-1"}`), failedEvent("order", "the till is closed"), toolEvent("note", "done"), failedEvent("mail", "no stamps"))
}
