package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/retake/retake/internal/run"
)

func TestCheckHashesAllOfWhatDiffers(t *testing.T) {
	base := bytes.Repeat([]byte("fictional "), stride/2)
	like, _ := check(base, checked{})
	for _, length := range []int{0, stride - 1, stride, 2*stride + 1, len(base), len(base) + stride} {
		for _, changed := range []int{-1, 0, stride - 1, stride, length - 1} {
			data := slices.Concat(base, base)[:length]
			if changed >= 0 && changed < length {
				data[changed]++
			}
			c, sum := check(data, like)
			if _, again := check(data, c); sum != run.Sum(data) || again != sum {
				t.Errorf("%d bytes, changed at %d, have the wrong hash", length, changed)
			}
		}
	}
}
