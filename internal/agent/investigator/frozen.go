package investigator

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// FrozenName is the name of the frozen repository, which is fictional.
const FrozenName = "checkout-service"

//go:embed frozen/*.json frozen/*.diff
var frozenFiles embed.FS

// Frozen returns the fictional repository that is built into Retake. It reads
// its files only when a tool asks for them.
func Frozen() Repository { return frozen{} }

type frozen struct{}

func (frozen) Name() string { return FrozenName }

func (frozen) now() time.Time { return time.Date(2025, time.March, 14, 12, 0, 0, 0, time.UTC) }

func (frozen) pulls(_ context.Context, limit int) (listing[pull], error) {
	all, err := readFrozen[[]pull]("pulls.json")
	return listing[pull]{all[:min(limit, len(all))], len(all) > limit}, err
}

func (f frozen) diff(_ context.Context, number int) (string, error) {
	if err := f.has(number); err != nil {
		return "", err
	}
	data, err := frozenFiles.ReadFile(fmt.Sprintf("frozen/%d.diff", number))
	return string(data), err
}

func (f frozen) comments(_ context.Context, number int) (listing[comment], error) {
	if err := f.has(number); err != nil {
		return listing[comment]{}, err
	}
	all, err := readFrozen[map[int][]comment]("comments.json")
	return listing[comment]{items: all[number]}, err
}

func (frozen) commits(_ context.Context, since time.Time) (listing[commit], error) {
	all, err := readFrozen[[]commit]("commits.json")
	return listing[commit]{items: slices.DeleteFunc(all, func(c commit) bool { return c.Date.Before(since) })}, err
}

// has reports why number names no pull request.
func (frozen) has(number int) error {
	all, err := readFrozen[[]pull]("pulls.json")
	if err != nil || slices.ContainsFunc(all, func(p pull) bool { return p.Number == number }) {
		return err
	}
	return fmt.Errorf("%s has no pull request #%d: it has #%d to #%d", FrozenName, number, all[len(all)-1].Number, all[0].Number)
}

func readFrozen[T any](name string) (T, error) {
	var v T
	data, err := frozenFiles.ReadFile("frozen/" + name)
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		return v, fmt.Errorf("read %s of the frozen repository: %w", name, err)
	}
	return v, nil
}
