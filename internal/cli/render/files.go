package render

import (
	"fmt"
	"strconv"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/units"
)

// Files writes an indented line for each change: + added, - removed, ~ changed.
func (p *Printer) Files(changes []snapshot.Change) {
	defer p.flush()
	for _, c := range changes {
		p.printFile(c, sizes(c))
	}
}

// printFile never clips, as a path is of use only whole.
func (p *Printer) printFile(c snapshot.Change, amount text) {
	p.print(spaces(2), list(spaces(2), changedPath(c), amount, nature(c)))
}

func (p *Printer) printComparedFile(f diff.File) {
	c := snapshot.Change{Path: f.Path, Old: f.Old, New: f.New}
	var amount []text
	if f.Added > 0 {
		amount = append(amount, text{{green, "+" + strconv.Itoa(f.Added)}})
	}
	if f.Removed > 0 {
		amount = append(amount, text{{red, "-" + strconv.Itoa(f.Removed)}})
	}
	if f.Binary {
		amount = append(amount, dim("binary,"), sizes(c))
	}
	p.printFile(c, list(spaces(1), amount...))
}

func changedPath(c snapshot.Change) text {
	sign, entry := piece{yellow, "~ "}, c.New
	if c.Old == nil {
		sign = piece{green, "+ "}
	} else if c.New == nil {
		sign, entry = piece{red, "- "}, c.Old
	}
	if entry != nil && entry.Kind == run.KindDir {
		c.Path += "/"
	}
	return join(text{sign}, name(normal, c.Path))
}

func sizes(c snapshot.Change) text {
	var all []text
	for _, e := range []*run.Entry{c.Old, c.New} {
		if e != nil && e.Kind == run.KindFile && (all == nil || e.Size != c.Old.Size) {
			all = append(all, dim(units.Size(e.Size)))
		}
	}
	return list(dim(" → "), all...)
}

// nature tells what a change's lines and sizes do not: links, kinds and modes.
func nature(c snapshot.Change) text {
	describe := func(e *run.Entry) string {
		switch e.Kind {
		case run.KindLink:
			return "link to " + e.Target
		case run.KindDir:
			return "folder"
		default:
			return "file"
		}
	}
	switch {
	case c.Old != nil && c.New != nil && describe(c.Old) != describe(c.New):
		return name(faint, describe(c.Old)+" → "+describe(c.New))
	case c.Old != nil && c.New != nil && c.Old.Mode != c.New.Mode:
		return dim(fmt.Sprintf("mode %03o → %03o", uint32(c.Old.Mode), uint32(c.New.Mode)))
	case c.New != nil && c.New.Kind == run.KindLink:
		return name(faint, describe(c.New))
	}
	return nil
}
