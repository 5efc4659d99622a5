package contexts

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestBatchesFormWithoutHoldingUpALoneCaller(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		arrivals []time.Duration // of the items 0, 1 and so on; each batch takes 10 ms
		patience time.Duration
		want     string
	}{
		"alone":                 {[]time.Duration{0, 11 * ms, 22 * ms}, time.Second, "0s[0] 11ms[1] 22ms[2] "},
		"until all are back":    {[]time.Duration{0, ms, 2 * ms, 11 * ms}, time.Second, "0s[0] 11ms[1 2 3] "},
		"no longer than linger": {[]time.Duration{0, ms, 2 * ms}, time.Second, "0s[0] 13ms[1 2] "},
		"past a slow one":       {[]time.Duration{0, ms, 2 * ms}, 4 * ms, "0s[0] 5ms[1 2] "},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, started := time.Now(), make(chan string, len(c.arrivals))
			b := batcher[int]{patience: c.patience, linger: 3 * ms, latest: map[string]*batch[int]{}, work: func(_ string, items []int) error {
				started <- fmt.Sprint(time.Since(began), "", items, " ")
				time.Sleep(10 * ms)
				return nil
			}}
			var callers sync.WaitGroup
			for item, at := range c.arrivals {
				callers.Go(func() { time.Sleep(at); must(0, b.do(t.Context(), "lane", item)) })
			}
			callers.Wait()
			time.Sleep(time.Second)
			close(started)
			got := ""
			for one := range started {
				got += one
			}
			if b.mu.Lock(); got != c.want || len(b.latest) > 0 {
				t.Errorf("%s: got %q, leaving %d lanes", name, got, len(b.latest))
			}
		})
	}
}
