package run

import "slices"

// A Meter sums what a run's model calls are billed for, so that a list can price
// the run without reading it. It holds no prices: those may change.
type Meter struct {
	// Calls is how many model calls it covers. That is fewer than the run has if
	// they are too varied, or if some were stored without a meter.
	Calls int `json:"calls"`
	// Unclear is set once a call's bill cannot be told from its reply.
	Unclear bool     `json:"unclear,omitempty"`
	Charges []Charge `json:"charges,omitempty"`
}

// A Charge is what one call, or several alike, are billed for.
type Charge struct {
	Model string `json:"model"`
	// Tier names any service that has other rates than the standard one: "flex",
	// "priority", "fast" or "us", or several joined by "+".
	Tier string `json:"tier,omitempty"`
	Usage
	// LongWrites is how many of the cache writes are kept for the longer time.
	LongWrites int64 `json:"long_writes,omitempty"`
	// Searches counts the web searches that the provider reports with the tokens.
	Searches int64 `json:"searches,omitempty"`
	// MinInput and MaxInput are the input tokens of the smallest and largest call.
	MinInput int64 `json:"min_input"`
	MaxInput int64 `json:"max_input"`
}

// A meter is written with every event, so it has at most maxCharges, whose names
// are at most maxChargeName bytes long.
const (
	maxCharges    = 24
	maxChargeName = 200
)

// plus returns the meter with one more call, or as it is if there is no room.
// Copies of metadata share their charges, so those are never changed in place.
func (m Meter) plus(x *Exchange) Meter {
	c, ok := x.Charge()
	i := slices.IndexFunc(m.Charges, func(d Charge) bool {
		return d.Model == c.Model && d.Tier == c.Tier && band(d.MaxInput) == band(c.MaxInput)
	})
	switch {
	case m.Unclear || !ok:
		m.Unclear, m.Charges = true, nil
	case c == Charge{}:
	case i >= 0:
		m.Charges = slices.Clone(m.Charges)
		d := &m.Charges[i]
		d.Usage, d.LongWrites, d.Searches = d.Plus(c.Usage), d.LongWrites+c.LongWrites, d.Searches+c.Searches
		d.MinInput, d.MaxInput = min(d.MinInput, c.MinInput), max(d.MaxInput, c.MaxInput)
	case len(m.Charges) == maxCharges || len(c.Model)+len(c.Tier) > maxChargeName:
		return m
	default:
		m.Charges = append(slices.Clip(m.Charges), c)
	}
	m.Calls++
	return m
}

// band keeps calls apart at the sizes where providers' rates rise, so that a
// charge seldom spans one.
func band(input int64) int {
	i, _ := slices.BinarySearch([]int64{100_000, 128_000, 200_000, 272_000}, input)
	return i
}
