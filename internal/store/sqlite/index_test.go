//go:build linux || darwin || windows

package sqlite

import (
	"math"
	"testing"

	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/storetest"
)

func TestIndexLeavesRoomForRuns(t *testing.T) {
	s, b := openTest(t, t.TempDir())
	storetest.NewAgent(t, s, "a").End()
	b.reserve = math.MaxInt64
	_, err := s.Index(t.Context())
	storetest.Refused(t, err, "nearly full")

	b.reserve = 0
	index, err := s.Index(t.Context())
	storetest.Check(t, err)
	defer index.Close()
	b.reserve = math.MaxInt64
	storetest.Refused(t, index.Add(t.Context(), []store.NewPart{{Span: store.Span{Run: 1, To: 1}}}), "nearly full")
	storetest.Check(t, index.Prune(t.Context()))
}
