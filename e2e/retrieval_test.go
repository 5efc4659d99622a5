package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

const retrievalSkills = `
- name: order_search
  description: Search orders
  modes: [strict, adaptive, none]
  search: {collection: orders, weights: {title: 2, text: 1}}
  context_requirements:
    tenant_id:  {required: true, type: string}
    user_id:    {required: true, type: string}
    time_range: {required: true, type: time_range}
- {name: notes, search: {collection: notes}}
- {name: by_title, search: {collection: notes, weights: {title: 10, text: 1}}}
- {name: by_text, search: {collection: notes, weights: {title: 1, text: 10}}}
- {name: choosy, search: {collection: notes, relevance_threshold: 0.3}}
- name: by_team
  search: {collection: notes}
  context_requirements: {team: {type: string}, device: {type: string, filter: false}}
`

func retrievalGateway(t *testing.T) *harness.Gateway {
	return harness.Start(t, harness.Tenants, harness.Skills(retrievalSkills))
}

func retrievalSearch(c harness.Caller, skill, query string) doorAnswer {
	return doorSkill.call(c, skill, `{"query":`+string(harness.Marshal(query))+`}`, "")
}

// retrievalCopies is a JSON array of documents with the same text.
func retrievalCopies(prefix string, count int, text string) string {
	documents := make([]string, count)
	for i := range documents {
		documents[i] = fmt.Sprintf(`{"id":"%s%d","text":%q}`, prefix, i, text)
	}
	return "[" + strings.Join(documents, ",") + "]"
}

func retrievalScores(t *testing.T, answer doorAnswer) (scores []float64) {
	for _, text := range answer.Hits.Each("score") {
		score, err := strconv.ParseFloat(text, 64)
		if err != nil || score <= 0 || score > 1 {
			t.Errorf("the score %s is not in 0..1", text)
		}
		scores = append(scores, score)
	}
	return scores
}

func TestOrderSearchGivesTheCallersRecentOrdersPaidOnesFirst(t *testing.T) {
	t.Parallel()
	g := retrievalGateway(t)
	order := func(id, user, state string, daysAgo int) string {
		return fmt.Sprintf(`{"id":%q,"user_id":%q,"title":"订单 %[1]s","text":"蓝牙耳机一副，%[3]s","time":%[4]q}`,
			id, user, state, time.Now().AddDate(0, 0, -daysAgo).Format(time.RFC3339))
	}
	tenants := []string{"abc123", "北京分公司", "other"}
	for i, tenant := range tenants {
		own := strconv.Itoa(i)
		g.As(tenant, "loader", "write:documents").Upload("orders", "["+strings.Join([]string{
			order("failed"+own, "u789", "支付失败", 1), order("paid"+own, "u789", "支付成功", 80),
			order("old"+own, "u789", "支付成功", 100), order("colleague"+own, "u790", "支付成功", 1),
			`{"id":"unowned","text":"支付成功订单"}`,
		}, ",")+"]")
	}
	for i, tenant := range tenants {
		own, context := strconv.Itoa(i), `{"tenant_id":"`+tenant+`","user_id":"u789","time_range":"last_3_months"}`
		user := g.As(tenant, "u789").ContextID("ctx_1715678901234_5a3b8c").Mode("strict")
		user.Post("/mcp/tools/order_search", `{"query":"最近3个月的支付成功订单","context":`+context+`}`).Want(http.StatusOK, `{
			"results":[{"id":"paid`+own+`","title":"订单 paid`+own+`","user_id":"u789"},{"id":"failed`+own+`"}],
			"context_id":"ctx_1715678901234_5a3b8c",
			"context_provenance":{"context_id":"ctx_1715678901234_5a3b8c","mode":"strict","skill":"order_search","total_matched":2,
				"applied_filters":["tenant_id","user_id","time_range"],"fields":{"tenant_id":{"value":"`+tenant+`","source":"claim"}}}}`)
		for _, d := range doors {
			d.call(user, "order_search", `{"query":"支付成功订单"}`, "").found(t, "paid"+own, "failed"+own)
		}
	}
	doorSkill.call(g.As("abc123", "u789").Mode("none"), "order_search", `{"query":"订单"}`, "").refused(t, 400, `{"missing_fields":["time_range"]}`)
}

func TestUserTextIsFoundAsText(t *testing.T) {
	t.Parallel()
	ann := retrievalGateway(t).As("acme", "ann", "write:documents")
	ann.Upload("notes", `[{"id":"invoice","text":"Invoice INV-2291 covers plan:gold on v3.2"},
		{"id":"zh","text":"本季度退款政策已经更新"},{"id":"ja","text":"請求書の支払期限は月末です"}]`)
	for query, ids := range map[string][]string{
		"INV-2291": {"invoice"}, "plan:gold": {"invoice"}, "v3.2": {"invoice"}, `"gold`: {"invoice"}, "invoices": {"invoice"},
		"(((": nil, "NOT AND *": nil, "退款": {"zh"}, "支払期限": {"ja"},
	} {
		retrievalSearch(ann, "notes", query).found(t, ids...)
		ann.Post("/mcp/route", `{"query":`+string(harness.Marshal(query))+`}`).Want(http.StatusOK, "")
	}
}

func TestScopeAndFiltersApplyBeforeTheLimit(t *testing.T) {
	t.Parallel()
	g := retrievalGateway(t)
	north, south := g.As("north", "ann", "write:documents"), g.As("south", "bob", "write:documents")
	long := `[{"id":"long","team":"red","text":"boiler` + strings.Repeat(" and other matters", 60) + `"}]`
	north.Upload("notes", retrievalCopies("n", 600, "boiler boiler boiler"))
	north.Upload("notes", long)
	south.Upload("notes", long)
	south.Post("/mcp/tools/notes", `{"query":"boiler","limit":3}`).Want(http.StatusOK, `{"results":[{"id":"long"}],"context_provenance":{"total_matched":1}}`)
	north.Post("/mcp/tools/notes", `{"query":"boiler","limit":3}`).Want(http.StatusOK, `{"results":[{},{},{}],"context_provenance":{"total_matched":601}}`)
	north.Post("/mcp/tools/by_team", `{"query":"boiler","limit":3,"context":{"team":"red","device":"phone"}}`).
		Want(http.StatusOK, `{"results":[{"id":"long"}],"context_provenance":{"total_matched":1,"applied_filters":["tenant_id","team"]}}`)
}

func TestScoresFollowRelevanceWeightsAndThreshold(t *testing.T) {
	t.Parallel()
	ann := retrievalGateway(t).As("acme", "ann", "write:documents")
	ann.Upload("notes", retrievalCopies("other", 10, "nothing of note"))
	ann.Upload("notes", `[{"id":"B","text":"`+strings.Repeat("filler ", 150)+`valve`+strings.Repeat(" filler", 49)+`"},{"id":"A","text":"valve leak valve repair"},
		{"id":"titled","title":"pump","text":"manual"},{"id":"worded","title":"manual","text":"pump"}]`)
	answer := retrievalSearch(ann, "notes", "valve").found(t, "A", "B")
	if scores := retrievalScores(t, answer); len(scores) != 2 || scores[0] <= scores[1] {
		t.Errorf("the scores are %v", scores)
	}
	if snippet := answer.Hits.Get("1.snippet").Text(); !strings.Contains(snippet, "valve") || len(snippet) > 700 {
		t.Errorf("the snippet is not the part that matched: %q", snippet)
	}
	retrievalSearch(ann, "by_title", "pump").found(t, "titled", "worded")
	retrievalSearch(ann, "by_text", "pump").found(t, "worded", "titled")
	retrievalSearch(ann, "choosy", "valve").found(t, "A").Provenance.Want(t, `{"relevance_threshold":0.3,"total_matched":2}`)
	retrievalSearch(ann, "choosy", "valve turbine bearing gasket coolant rotor").found(t).Provenance.Want(t, `{"total_matched":2}`)
}

func TestSharedDocumentsAreSeenOnlyInAdaptiveMode(t *testing.T) {
	t.Parallel()
	g := retrievalGateway(t)
	const path, handbook = "/mcp/collections/notes/documents?shared=true", `[{"id":"handbook","text":"holidays"}]`
	ann := g.As("acme", "ann", "write:documents")
	ann.Post(path, handbook).Want(http.StatusForbidden, `{"error":"insufficient_scope"}`)
	g.As("operator", "root", "write:documents", "admin").Post(path, handbook).Want(http.StatusOK, "")
	doorSkill.call(ann, "by_team", `{"query":"holidays"}`, `{"team":"red"}`).found(t)
	doorSkill.call(ann.Mode("adaptive"), "by_team", `{"query":"holidays"}`, `{"team":"red"}`).found(t, "handbook")
}

func TestConcurrentWritersAndReadersAllSucceed(t *testing.T) {
	t.Parallel()
	ann := retrievalGateway(t).As("acme", "ann", "write:documents").With("Connection", "close")
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			for batch := range 10 {
				ann.Upload("notes", retrievalCopies(fmt.Sprintf("w%d-%d-", client, batch), 5, fmt.Sprintf("crate writer%c", 'a'+client)))
			}
		})
		clients.Go(func() {
			for range 10 {
				retrievalSearch(ann, "notes", "crate").Want(http.StatusOK, "")
			}
		})
	}
	clients.Wait()
	var ids []string
	for offset := 0; offset < 1000; offset += 200 {
		ids = append(ids, ann.Post("/mcp/tools/notes", fmt.Sprintf(`{"query":"crate","limit":200,"offset":%d}`, offset)).Get("results").Each("id")...)
	}
	if slices.Sort(ids); len(slices.Compact(ids)) != 800 {
		t.Errorf("found %d of 800 documents", len(slices.Compact(ids)))
	}
}

func TestIndexForgetsWhatWasReplacedOrDeleted(t *testing.T) {
	t.Parallel()
	g := retrievalGateway(t)
	const path = "/mcp/collections/notes/documents"
	ann := g.As("acme", "ann", "write:documents")
	ann.Upload("notes", `[{"id":"d1","text":"amber crate"}]`)
	retrievalSearch(ann, "notes", "amber").found(t, "d1")
	ann.With("Content-Type", "application/x-ndjson").Post(path, "{\"id\":\"d1\",\"text\":\"violet crate\"}\n{\"id\":\"d0\",\"text\":\"lid\"}\n").Want(http.StatusOK, "")
	retrievalSearch(ann, "notes", "amber").found(t)

	g.As("acme", "bob").Post(path, `[{"id":"d9","text":"crate"}]`).Want(http.StatusForbidden, `{"error":"insufficient_scope"}`)
	g.As("acme", "bob").Do(http.MethodDelete, path+"/d1", "").Want(http.StatusForbidden, `{"error":"insufficient_scope"}`)
	g.As("globex", "eve", "write:documents").Do(http.MethodDelete, path+"/d1", "")
	ann.Post(path, `[{"id":"d8","text":"crate"},{"text":"no id"}]`).Want(http.StatusBadRequest, `{"error":"invalid_request"}`)
	retrievalSearch(ann, "notes", "crate").found(t, "d1")

	ann.Do(http.MethodDelete, path+"/d1", "").Want(http.StatusOK, "")
	ann.Upload("notes", `[{"id":"d2","text":"plain box"}]`)
	g.Kill() // what was answered is durable
	harness.Check(t, g.Start())
	ann = harness.NewCaller(t, g.URL).Bearer(ann.Token())
	retrievalSearch(ann, "notes", "violet").found(t)
	retrievalSearch(ann, "notes", "box").found(t, "d2")

	harness.Contains(t, documentsRun(t, g, "tenant", "check", "acme"), "Checked 1 index file: all sound.")
}
