package upstream

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

func someRequest(seed uint64) *http.Request {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(usual string, others ...string) string {
		if random.IntN(3) > 0 {
			return usual
		}
		return others[random.IntN(len(others))]
	}
	request, _ := http.NewRequest(http.MethodPost, "http://shop", strings.NewReader(pick("{}", "", strings.Repeat("long ", 2000))))
	request.Method, request.Host = pick("POST", "GET", "DELETE", "PATCH", "BAD ONE"), pick("", "other:80", "bücher", "a\r\nb", "[::1%lo]")
	request.URL = &url.URL{Scheme: "http", Host: "shop", Path: pick("/mcp", "", "/a b\r\n", "/é"), RawQuery: pick("", "a=1", "a= b", "a=\n")}
	for range 3 {
		request.Header.Add(pick("X-Tenant", "Accept", "Host", "Content-Length", "Transfer-Encoding", "Bad Name"), pick("acme", "", " é ", "a\r\nX-Evil: 1"))
	}
	if random.IntN(3) == 0 {
		request.Header.Set("User-Agent", "own")
	}
	return request
}

func TestAPlainRequestArrivesAsNetHTTPWouldSendIt(t *testing.T) {
	plain := 0
	for seed := range uint64(2000) {
		if !isPlain(someRequest(seed)) {
			continue
		}
		plain++
		var wires [2]bytes.Buffer
		ours, err := appendPlain(nil, someRequest(seed))
		if wires[0].Write(ours); err != nil {
			t.Fatal(err)
		}
		if err := someRequest(seed).Write(&wires[1]); err != nil {
			t.Fatalf("seed %d is not plain: %v", seed, err)
		}
		var arrived [2][]any
		for i := range wires {
			r, err := http.ReadRequest(bufio.NewReader(&wires[i]))
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			body, _ := io.ReadAll(r.Body)
			arrived[i] = []any{r.Method, r.RequestURI, r.Host, r.Header, string(body)}
		}
		if !reflect.DeepEqual(arrived[0], arrived[1]) {
			t.Fatalf("seed %d: got %.300q, want %.300q", seed, arrived[0], arrived[1])
		}
	}
	if plain < 200 {
		t.Errorf("only %d requests were plain", plain)
	}
}
