package cache

import "testing"

func TestKeepsWhatIsUsedWithinItsBudget(t *testing.T) {
	const size, room = 1000, 10
	c := New[int, int](room * (size + overhead))
	for key := range 100 {
		c.Put(key, key, size)
		if _, ok := c.Get(0); !ok {
			t.Fatalf("a value in constant use was dropped for key %d", key)
		}
		if held := len(c.young) + len(c.old); held > room {
			t.Fatalf("it holds %d values", held)
		}
	}
}

func TestReplacingTakesNoRoom(t *testing.T) {
	c := New[string, int](10_000)
	c.Put("other", 1, 1000)
	for n := range 100 {
		c.Put("growing", n, 1000+n)
	}
	other, _ := c.Get("other")
	if last, _ := c.Get("growing"); other != 1 || last != 99 {
		t.Errorf("it holds %d and %d", other, last)
	}
	c.Put("huge", 7, 1<<30)
	if huge, _ := c.Get("huge"); huge != 7 {
		t.Error("the last value put is gone")
	}
}
