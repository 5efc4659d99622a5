package guard

import (
	"strings"
	"testing"
)

func FuzzAPathKeepsEveryStep(f *testing.F) {
	for _, seed := range []string{"orders.*.tenant_id", "customer?.org-id", "$.a[0]", "*", "a(b.c\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "") // as JSON is
		p, err := parsePath("tenant_id", text)
		if err != nil {
			return
		}
		var words []string
		for _, s := range p.steps {
			words = append(words, s.name+map[bool]string{true: "?"}[s.optional])
		}
		if strings.Join(words, ".") != text || len(p.tail) == 0 {
			t.Errorf("%q has the steps %v and the tail %v", text, p.steps, p.tail)
		}
	})
}
