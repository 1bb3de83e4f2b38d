package retake_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/retake/retake"
)

// tempStore keeps an example's runs out of the user's own store.
func tempStore() (_ retake.Options, remove func()) {
	dir, err := os.MkdirTemp("", "retake-example-")
	check(err)
	return retake.Options{Store: dir}, func() { os.RemoveAll(dir) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A tool runs once. The replay gets its recorded result, and the fork an edited one.
func Example() {
	type Item struct {
		SKU string `json:"sku"`
	}
	type Level struct {
		Stock int `json:"stock"`
	}
	stock := retake.NewTool("stock", "Counts an item.", func(_ context.Context, in Item) (Level, error) {
		fmt.Println("counting", in.SKU)
		return Level{Stock: 7}, nil
	})
	program := func(ctx context.Context) error {
		level, err := stock.Call(ctx, Item{SKU: "kettle"})
		fmt.Println("in stock:", level.Stock)
		return err
	}

	ctx := context.Background()
	opts, remove := tempStore()
	defer remove()
	recorded, err := retake.Record(ctx, opts, program)
	check(err)
	replayed, err := retake.Replay(ctx, recorded.Run, opts, program)
	check(err)
	fmt.Println(replayed.Verdict)
	_, err = retake.Fork(ctx, recorded.Run, retake.Edit{At: 1, Output: new(`{"stock": 0}`)}, opts, program)
	check(err)
	// Output:
	// counting kettle
	// in stock: 7
	// in stock: 7
	// identical
	// in stock: 0
}

func ExampleDecide() {
	program := func(ctx context.Context) error {
		carrier, err := retake.Decide(ctx, "post", "carrier", "The parcel is light.", "courier")
		fmt.Println("sent by", carrier)
		return err
	}

	ctx := context.Background()
	opts, remove := tempStore()
	defer remove()
	recorded, err := retake.Record(ctx, opts, program)
	check(err)
	_, err = retake.Fork(ctx, recorded.Run, retake.Edit{At: 1, Decision: new("courier")}, opts, program)
	check(err)
	// Output:
	// sent by post
	// sent by courier
}

func ExampleNow() {
	var stamps []string
	program := func(ctx context.Context) error {
		stamps = append(stamps, fmt.Sprint(retake.Now(ctx), retake.UUID(ctx), retake.IntN(ctx, 100)))
		return nil
	}

	ctx := context.Background()
	opts, remove := tempStore()
	defer remove()
	recorded, err := retake.Record(ctx, opts, program)
	check(err)
	_, err = retake.Replay(ctx, recorded.Run, opts, program)
	check(err)
	fmt.Println(stamps[0] == stamps[1])
	// Output: true
}

// Give the client to an SDK, as in option.WithHTTPClient(retake.Client(ctx)).
// Here it calls a scripted provider, which is gone by the time of the replays.
func ExampleClient() {
	scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices":[{"message":{"content":"A scripted reply."}}]}`)
	}))
	asking := func(prompt string) func(context.Context) error {
		return func(ctx context.Context) error {
			body := fmt.Sprintf(`{"model":"scripted","messages":[{"role":"user","content":%q}]}`, prompt)
			resp, err := retake.Client(ctx).Post(scripted.URL+"/v1/chat/completions", "application/json", strings.NewReader(body))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
			return err
		}
	}

	ctx := context.Background()
	opts, remove := tempStore()
	defer remove()
	opts.Name = "kettle"
	_, err := retake.Record(ctx, opts, asking("Describe the red kettle."))
	check(err)
	scripted.Close()

	replayed, err := retake.Replay(ctx, "kettle", opts, asking("Describe the red kettle."))
	fmt.Println(replayed.Verdict, err)
	_, err = retake.Replay(ctx, "kettle", opts, asking("Describe the blue kettle."))
	fmt.Println(err)
	// Output:
	// identical <nil>
	// retake: diverged from run "kettle" at event 1: what the program asked for differs from the recording: POST /chat/completions
	//   messages[0].content: Describe the [-red-]{+blue+} kettle.
}

// This calls a real model, and so needs ANTHROPIC_API_KEY or OPENAI_API_KEY.
func ExampleAgent() {
	type Item struct {
		SKU string `json:"sku" jsonschema:"the item's code"`
	}
	stock := retake.NewTool("stock", "Counts an item.", func(context.Context, Item) (int, error) { return 7, nil })
	clerk := retake.Agent{System: "You are a shop's clerk.", Tools: []retake.Tool{stock}}

	recorded, err := retake.Record(context.Background(), retake.Options{}, func(ctx context.Context) error {
		answer, err := clerk.Run(ctx, "Is KETTLE-1 in stock?")
		fmt.Println(answer)
		return err
	})
	check(err)
	fmt.Println("See it with: retake show", recorded.Run)
}
