package console

import (
	"context"
	"fmt"
	"os"
	"testing"
)

// wrapFlag makes the test binary stand in for retake: it runs the rest of its
// arguments on its own streams, and says how that ended.
const wrapFlag = "-wrap"

func TestMain(m *testing.M) {
	Main()
	if len(os.Args) > 2 && os.Args[1] == wrapFlag {
		exit, err := Run(context.Background(), Command{Args: os.Args[2:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
		fmt.Printf("ended %d %q %v\n", exit.Code, exit.Signal, err)
		return
	}
	m.Run()
}
