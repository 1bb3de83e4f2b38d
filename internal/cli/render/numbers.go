package render

import (
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// short writes a count in at most four characters: 980, 1.2k, 34k, 1.5M.
func short(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	v, units := float64(n)/1000, "kMGTPE"
	for v >= 999.5 {
		v, units = v/1000, units[1:]
	}
	if v < 9.95 {
		return fmt.Sprintf("%.1f%c", v, units[0])
	}
	return fmt.Sprintf("%.0f%c", v, units[0])
}

// duration writes milliseconds as 85ms, 1.2s, 3m05s or 2h10m.
func duration(ms int64) string {
	switch seconds := (ms + 500) / 1000; {
	case ms < 1000:
		return fmt.Sprintf("%dms", ms)
	case ms < 59_950:
		return fmt.Sprintf("%.1fs", float64(ms)/1000)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
}

// age writes how long ago something was, in its largest unit.
func age(then, now time.Time) string {
	const day = 24 * time.Hour
	switch d := now.Sub(then); {
	case then.IsZero():
		return ""
	case d < time.Minute:
		return "now"
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d < 730*day:
		return fmt.Sprintf("%dd", d/day)
	default:
		return fmt.Sprintf("%dy", d/(365*day))
	}
}

// count writes a number with its noun: 1 event, 1,200 events.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

func moment(t time.Time) string { return t.Format("2006-01-02 15:04:05 MST") }
