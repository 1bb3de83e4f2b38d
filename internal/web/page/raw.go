package page

import (
	"context"

	"github.com/retake/retake/internal/runjson"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/web/markup"
)

// raw returns the tab that shows an exchange's bytes as they were on the wire,
// and any other event as JSON.
func (p *panel) raw(ctx context.Context) ([]section, error) {
	x := p.event.Exchange
	if x == nil {
		return []section{{Key: "json", Title: "Event", Note: "as JSON", Source: p.api(), Blocks: []block{p.longText(string(runjson.Event(p.event, nil)), ofEvent, renderJSON)}}}, nil
	}
	request, err := p.view.Request(ctx, p.event)
	bytesOf := func(of, title string, body []byte) section {
		return section{
			Key: "raw-" + of, Title: title, Note: units.Size(int64(len(body))), Source: p.source(of),
			Blocks: []block{p.longText(string(body), of, markup.Plain)},
		}
	}
	return []section{bytesOf(ofRequest, "Request", request), bytesOf(ofResponse, "Response", x.Response)}, err
}
