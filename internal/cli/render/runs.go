package render

import (
	"slices"
	"strconv"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/units"
)

const (
	// minGoalWidth is the room that Runs keeps for goals, if need be by leaving out columns.
	minGoalWidth = 24
	// maxModelWidth bounds the column of models.
	maxModelWidth = 28
)

// Runs writes a table of runs, or nothing if there are none. Ids are never
// clipped; a narrow screen loses the columns of models, tokens and events.
func (p *Printer) Runs(runs []run.Metadata, now time.Time) {
	defer p.flush()
	if len(runs) == 0 {
		return
	}
	columns := []column{
		{cells: []text{dim("RUN")}},
		{cells: []text{dim("STATUS")}},
		{cells: []text{dim("AGE")}, right: true},
		{cells: []text{dim("EVENTS")}, right: true},
		{cells: []text{dim("TOKENS")}, right: true},
		{cells: []text{dim("MODEL")}},
	}
	goals := []text{dim("GOAL")}
	for _, m := range runs {
		tokens := dim("-")
		if n := m.Totals.Input() + m.Totals.OutputTokens; n > 0 {
			tokens = plain(units.Short(n))
		}
		for i, cell := range []text{
			name(bold, m.ID), status(m.Status), dim(units.Age(m.CreatedAt, now)),
			plain(strconv.Itoa(m.Totals.Events)), tokens, name(normal, m.Model).clip(maxModelWidth),
		} {
			columns[i].cells = append(columns[i].cells, cell)
		}
		goal := gist(normal, m.Goal)
		if goal.isEmpty() && m.Command != nil {
			goal = name(faint, commandLine(m.Command.Args))
		}
		goals = append(goals, list(dim(" · "), origin(m), goal))
	}
	rows := table(columns)
	for len(columns) > 3 && rows[0].width()+minGoalWidth > p.width {
		columns = columns[:len(columns)-1]
		rows = table(columns)
	}
	for i, row := range rows {
		p.print(row, goals[i].clip(max(p.width-row.width(), minGoalWidth/2)))
	}
}

// origin says what a fork came from, and nothing of another run.
func origin(m run.Metadata) text {
	if m.BaseRunID == "" {
		return nil
	}
	return name(magenta, "fork of "+m.BaseRunID+forkPoint(m))
}

func forkPoint(m run.Metadata) string {
	switch {
	case m.ForkPoint == nil:
		return ""
	case m.ForkPoint.Number == 0:
		return " at " + m.ForkPoint.EventID
	}
	return " at " + strconv.Itoa(m.ForkPoint.Number)
}

func status(s run.Status) text {
	switch s {
	case run.StatusOK:
		return name(green, string(s))
	case run.StatusFailed:
		return name(red, string(s))
	case run.StatusRunning:
		return name(cyan, string(s))
	default:
		return name(yellow, string(s))
	}
}

type column struct {
	cells []text
	right bool
}

// table lays out columns of equal length, each followed by two spaces.
func table(columns []column) []text {
	rows := make([]text, len(columns[0].cells))
	for _, c := range columns {
		width := slices.MaxFunc(c.cells, func(a, b text) int { return a.width() - b.width() }).width()
		for i, cell := range c.cells {
			if c.right {
				cell = cell.padLeft(width)
			}
			rows[i] = append(rows[i], cell.padRight(width+2)...)
		}
	}
	return rows
}
