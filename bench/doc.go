// Package bench measures Retake against its targets for speed and size.
//
// Sizes are the same on every machine, so they are tests. Speeds are
// benchmarks, each reported as a ratio to a baseline measured in the same run:
//
//	go test ./bench -run Size -v
//	go test ./bench -run '^$' -bench . -benchtime 1x
package bench
