package tools

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/lookup"
)

const (
	maxHits    = 30      // lines that a search shows
	maxExcerpt = 600     // bytes that it shows of each
	maxQuery   = 4 << 10 // bytes
	maxSkipped = 10      // files that it names as not searched

	maxReaders = 8
	quickRead  = 256 << 10 // a smaller file is searched in its reader's buffer
)

func (b *Box) search(ctx context.Context, a arguments) (string, error) {
	if n := len(a.text["query"]); n > maxQuery {
		return "", fmt.Errorf("a query has at most %d bytes, and this one has %d", maxQuery, n)
	}
	query, err := lookup.Parse(a.text["query"])
	if err != nil {
		return "", err
	}
	v := b.view()
	name, info, err := v.find(a.text["path"])
	if err != nil {
		return "", err
	}
	scanners, skipped, err := v.scan(ctx, name, info, query)
	if err != nil {
		return "", err
	}
	ranking := query.Rank(scanners, maxHits)
	body, shown := b.showHits(v, query, ranking.Hits)
	switch {
	case ranking.Lines == 0:
		body += note("no line matches; try other words for the same thing, or a phrase without its quotes")
	case ranking.Lines > shown:
		body += note("%s matched, in %s, and these are the best %d; for others, use rarer words, a quoted phrase or a path",
			units.Count(ranking.Lines, "line"), units.Count(ranking.Files, "file"), shown)
	}
	if len(skipped) > 0 {
		body += note("not searched: %s", some(skipped, maxSkipped))
	}
	return finish(body), nil
}

// showHits returns the hits' lines, with a note after the first of each memory that needs one.
func (b *Box) showHits(v *view, query *lookup.Query, hits []lookup.Hit) (body string, shown int) {
	var out strings.Builder
	label, files := b.labeller(v), map[string][]string{}
	for _, hit := range hits {
		lines, known := files[hit.Path]
		if !known {
			text, _ := workspace.ReadText(v, hit.Path) // a file that has gone since has no lines to show
			lines = workspace.Lines(text)
			files[hit.Path] = lines
		}
		if hit.Line > len(lines) || out.Len() > maxOutput {
			continue
		}
		line := lines[hit.Line-1]
		start, end := query.Excerpt(line, maxExcerpt)
		text := line[start:end]
		if start > 0 {
			text = ellipsis + text
		}
		if end < len(line) {
			text += ellipsis
		}
		fmt.Fprintf(&out, "%s:%d: %s\n", display(hit.Path), hit.Line, text)
		if text := label(hit.Path); text != "" && !known {
			out.WriteString(note("%s: %s", display(hit.Path), text))
		}
		shown++
	}
	return out.String(), shown
}

// scan has the files at or below a resolved path scanned in parallel. It also
// returns those that could not be, each with the reason, sorted.
func (v *view) scan(ctx context.Context, name string, info fs.FileInfo, query *lookup.Query) (scanners []*lookup.Scanner, skipped []string, err error) {
	readers := make([]reader, min(runtime.GOMAXPROCS(0), maxReaders))
	batches := make(chan batch, 64)
	var wg sync.WaitGroup
	for i := range readers {
		readers[i] = reader{view: v, scanner: query.Scanner(), buffer: make([]byte, quickRead)}
		wg.Go(func() {
			for found := range batches {
				readers[i].scanBatch(ctx, found)
			}
		})
	}
	err = v.walk(ctx, name, info, func(found batch) { batches <- found })
	close(batches)
	wg.Wait()
	if err != nil || ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	for _, r := range readers {
		scanners, skipped = append(scanners, r.scanner), append(skipped, r.skipped...)
	}
	slices.Sort(skipped)
	return scanners, skipped, nil
}

// A reader feeds one scanner.
type reader struct {
	view    *view
	scanner *lookup.Scanner
	buffer  []byte
	skipped []string
}

func (r *reader) scanBatch(ctx context.Context, found batch) {
	folder, err := r.view.openFolder(found.folder)
	if err == nil {
		defer folder.Close()
	}
	if err != nil || found.err != nil {
		r.skipped = append(r.skipped, found.folder+"/ ("+isUnreadable+")")
		return
	}
	for _, e := range found.entries {
		if ctx.Err() != nil {
			return
		}
		name := join(found.folder, e.Name())
		if obstacle := r.scanFile(folder, e, name); obstacle != "" {
			r.skipped = append(r.skipped, name+" ("+obstacle+")")
		}
	}
}

func (r *reader) scanFile(folder *os.File, e fs.DirEntry, name string) (obstacle string) {
	if e.Type()&fs.ModeSymlink != 0 {
		return r.view.describe(name, e.Type()) // what it leads to is searched under its own name
	}
	if !e.Type().IsRegular() {
		return isSpecial
	}
	if data, ok := readStart(folder, e.Name(), r.buffer); ok {
		marked := len(data) > 0 && data[0] >= 0xef // perhaps with a byte order mark
		switch {
		case !marked && bytes.IndexByte(data, 0) >= 0:
			return isBinary
		case len(data) == len(r.buffer):
		case !marked && bytes.IndexByte(data, '\r') < 0 && utf8.Valid(data):
			r.scanner.Scan(name, data)
			return ""
		default:
			text, ok := workspace.Text(data)
			if !ok {
				return isBinary
			}
			r.scanner.Scan(name, append(r.buffer[:0], text...))
			return ""
		}
	}
	info, err := r.view.Stat(name)
	if err != nil {
		return isUnreadable
	}
	text, obstacle := r.view.text(name, info)
	r.scanner.Scan(name, []byte(text))
	return obstacle
}
