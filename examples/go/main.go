// This program takes an order for a fictional shop. It calls no model, so it needs no key.
//
//	go build -o order ./examples/go
//	retake record --name order -- ./order
//	retake replay order
//	retake fork order --at 1 --output '{"stock": 0}'
//	retake fork order --at 2 --decision wait
//
// The card is charged only once: in the replay the tool does not run, and the
// forks decide otherwise.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/retake/retake"
)

type item struct {
	SKU string `json:"sku"`
}

type level struct {
	Stock int `json:"stock"`
}

type payment struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

var stock = retake.NewTool("stock", "Counts an item.", func(context.Context, item) (level, error) {
	return level{Stock: 7}, nil
})

var charge = retake.NewTool("charge", "Charges the customer's card.", func(_ context.Context, p payment) (string, error) {
	fmt.Printf("(charging a fictional card %d cents)\n", p.Cents)
	return "paid", nil
})

func order(ctx context.Context) error {
	left, err := stock.Call(ctx, item{SKU: "KETTLE-1"})
	if err != nil {
		return err
	}
	next := "ship"
	if left.Stock == 0 {
		next = "wait"
	}
	if next, err = retake.Decide(ctx, next, "next step", fmt.Sprintf("%d in stock", left.Stock)); err != nil {
		return err
	}
	if next != "ship" {
		fmt.Println("The order waits.")
		return nil
	}
	id := retake.UUID(ctx)
	state, err := charge.Call(ctx, payment{Order: id, Cents: 2400})
	if err != nil {
		return err
	}
	fmt.Printf("Order %s is %s.\n", id, state)
	return nil
}

func main() {
	if err := order(context.Background()); err != nil {
		log.Fatal(err)
	}
}
