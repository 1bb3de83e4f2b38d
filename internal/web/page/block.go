package page

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html/template"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/runjson"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/web/markup"
	"github.com/retake/retake/internal/wire"
)

// A block is a piece of content: some text, or a titled box with more blocks in it.
type block struct {
	// Kind is a box's class, and empty for text.
	Kind        string
	Title, Note string
	Inner       []block

	Body template.HTML
	// Remark is Retake's own words.
	Remark string
	Rest   *rest
	// Quotes are the lines that it cites, in an offline file.
	Quotes []quote
}

// rest is what a block leaves out of a long text.
type rest struct {
	Size string
	// Part gives the next piece, if the text has an address of its own.
	Part, Step string
	// Body is all of it, in an offline file.
	Body template.HTML
}

// The texts that have an address of their own. ofFile is the place's path.
const (
	ofRequest  = "request"
	ofResponse = "response"
	ofResult   = "result"
	ofEvent    = "event"
	ofFile     = "file"
)

// brief is how much a text shows once its panel has no more room.
const brief = 2 << 10

func remark(text string) []block { return []block{{Remark: text}} }

// text renders a text. One that is too long is cut, and so is shown plain.
func (p *panel) text(text string, render func(string) template.HTML) block {
	limit := markup.Limit
	if p.room <= 0 && !p.offline {
		limit = brief
	}
	if len(text) <= limit {
		p.room -= len(text)
		return block{Body: render(text)}
	}
	shown := start(text, min(limit, markup.Limit/4))
	p.room -= markup.Limit
	b := block{Body: markup.Plain(shown), Rest: &rest{Size: units.Size(int64(len(text) - len(shown)))}}
	if p.offline {
		var pieces strings.Builder
		for left := text[len(shown):]; left != ""; left = left[len(start(left, markup.Limit)):] {
			pieces.WriteString(string(markup.Plain(start(left, markup.Limit))))
		}
		b.Rest.Body = template.HTML(pieces.String())
	}
	return b
}

// longText is text for one that the reader can page through.
func (p *panel) longText(text, of string, render func(string) template.HTML) block {
	p.room = max(p.room, 1)
	b := p.text(text, render)
	if b.Rest != nil && !p.offline {
		b.Rest = p.restOf(text, of, len(start(text, markup.Limit/4)))
	}
	return b
}

func (p *panel) restOf(text, of string, from int) *rest {
	left := len(text) - from
	if left <= 0 {
		return nil
	}
	return &rest{
		Size: units.Size(int64(left)), Step: units.Size(int64(min(left, markup.Limit))),
		Part: p.at.on("", p.place.path).part("text", "of", of, "from", strconv.Itoa(from)),
	}
}

// moreText is the part that holds the next piece of a long text.
func (p *panel) moreText(ctx context.Context, of string, from int) (block, error) {
	var data []byte
	var err error
	switch e := p.event; {
	case of == ofResult && e.Tool != nil:
		data = []byte(e.Tool.Result.Text())
	case of == ofResponse && e.Exchange != nil:
		data = e.Exchange.Response
	case of == ofEvent:
		data = runjson.Event(e, nil)
	case of == ofRequest:
		data, err = p.view.Request(ctx, e)
	case of == ofFile:
		data, err = p.fileContent(ctx, p.place.path)
	default:
		err = badRequest{fmt.Errorf("this event has no %q", of)}
	}
	text := string(data)
	piece := start(text[min(from, len(text)):], markup.Limit)
	return block{Body: markup.Plain(piece), Rest: p.restOf(text, of, from+len(piece))}, err
}

// source returns the address of a text's exact bytes, if there is a server.
func (p *panel) source(of string) string {
	if p.offline {
		return ""
	}
	return p.api() + "/raw/" + of
}

func (p *panel) prose(text string) []block {
	if text == "" {
		return nil
	}
	return []block{p.text(text, markup.Markdown)}
}

// value renders a JSON value, and a string as the text that it holds.
func (p *panel) value(data []byte) []block {
	switch {
	case len(data) == 0:
		return nil
	case data[0] == '"':
		return []block{p.text(diff.Readable(data), markup.Auto)}
	}
	return []block{p.text(string(data), renderJSON)}
}

func renderJSON(text string) template.HTML { return markup.JSON([]byte(text)) }

// contentBlocks renders a result that is a list of text and images, and returns nil for any other.
func (p *panel) contentBlocks(output json.RawMessage) []block {
	var content []wire.Block
	if len(output) == 0 || output[0] != '[' || json.Unmarshal(output, &content) != nil {
		return nil
	}
	var blocks []block
	for _, b := range content {
		switch {
		case b.Type == wire.BlockText && b.Text != "":
			blocks = append(blocks, p.text(b.Text, markup.Auto))
		case b.Type == wire.BlockImage && len(b.Source) > 0:
			blocks = append(blocks, block{Body: markup.Image(b.Source)})
		default:
			return nil
		}
	}
	return blocks
}

// blocks renders a message's content.
func (p *panel) blocks(content []wire.Block) []block {
	var blocks []block
	for _, b := range content {
		box := block{Kind: b.Type}
		switch b.Type {
		case wire.BlockText:
			if p.view.Metadata.Workspace != nil && b.Text != "" {
				blocks = append(blocks, p.cite(p.citer(""), "", b.Text))
			} else {
				blocks = append(blocks, p.prose(b.Text)...)
			}
			continue
		case wire.BlockImage:
			box = block{Body: markup.Image(b.Source)}
		case wire.BlockThinking:
			if box.Title, box.Inner = "thinking", p.prose(b.Thinking); box.Inner == nil {
				box.Inner = remark("The provider did not show it.")
			}
		case wire.BlockToolUse:
			box.Title, box.Note, box.Inner = gist("calls "+b.Name), gist(b.ID), p.value(b.Input)
		case wire.BlockToolResult:
			if box.Title, box.Note, box.Inner = "tool result", gist(b.ToolUseID), p.contentBlocks(b.Content); box.Inner == nil {
				box.Inner = p.value(b.Content)
			}
			if b.IsError {
				box.Kind, box.Title = "tool_error", "tool error"
			}
		default:
			whole, _ := b.MarshalJSON() // its parts were decoded from JSON
			box = block{Kind: "other", Title: cmp.Or(gist(b.Type), "block"), Note: units.Size(int64(len(whole))), Inner: p.value(whole)}
		}
		blocks = append(blocks, box)
	}
	return blocks
}
