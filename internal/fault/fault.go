// Package fault keeps a panic on one goroutine from ending a whole server.
package fault

import "fmt"

// Catch returns what work does, or its panic as an error.
func Catch(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in Retake: %v", cause)
		}
	}()
	return work()
}

// Caught is Catch for later, as errgroup takes it.
func Caught(work func() error) func() error {
	return func() error { return Catch(work) }
}
