package ftsindex

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestQueriesFindWhatAPersonExpects(t *testing.T) {
	s := newStore(t)
	put(t, s, acme,
		"invoice: Invoice INV-2291 covers plan:gold on v3.2",
		"other: Invoice INV-2292 has 32 lines",
		"refund: 本季度退款政策已经更新",
		"pay: 請求書の支払期限は月末です",
		"charge: 蓝牙耳机充不进电",
		"traditional: 軟體訂單查詢",
		"korean: 환불을 요청합니다",
		"thai: นโยบายการคืนเงิน",
		"russian: Возврат платежей",
		"ios: Crash on iOS 17",
		"cafe: Ｃａｆé Straße",
		"code: call getUserName or parse_http_header in C++",
		"wifi: The Wi-Fi is down",
		"hamlet: To be or not to be",
		"config: configuration of the running boilers",
		"cat: 猫が好きです",
		"vitamin-k: vitamin K", "vitamin-a: vitamin A", "vitamin-d: vitamin D", "it: IT desk",
	)
	for query, want := range map[string]string{
		"INV-2291": "invoice other", "inv2291": "invoice other", `"INV-2291"`: "invoice", "2291": "invoice",
		"plan:gold": "invoice", "v3.2": "invoice", `"gold`: "invoice", "(((": "", "*": "", `""`: "",
		"gold NEAR( AND -": "invoice", "退款": "refund", "付款": "", "款": "refund", "支払期限": "pay",
		"蓝牙充电 不进电": "charge", "订单": "traditional", "退款政策": "refund", `"政策退款"`: "", "“退款政策”": "refund",
		"환불": "korean", "คืนเงิน": "thai", "платежи": "russian", "猫": "cat", "我的猫": "cat",
		"iOS": "ios", "IOS": "ios", "os": "", "cafe": "cafe", "STRASSE": "cafe", "cafe\u0301": "cafe",
		"user name": "code", "getusername": "code", "parseHttpHeader": "code", "c++": "code", "c": "",
		"wifi": "wifi", "the wifi": "wifi", `"not to be"`: "hamlet", `"be not"`: "", "to be": "hamlet",
		"vitamin d": "vitamin-d vitamin-k vitamin-a", "vitamin A": "vitamin-a vitamin-k vitamin-d", "A wifi": "wifi",
		"I'd wifi": "wifi", "wifi OR crash": "ios wifi", "IT wifi": "it wifi", "it wifi": "wifi",
		"boil*": "config", "configurat*": "config", "runni*": "config", "boil": "", "**boil**": "", "run boiler": "config",
	} {
		expect(t, s, acme, Query{Text: query}, want)
	}
}

func TestOperatorsStopWordsAndSynonyms(t *testing.T) {
	s := openStore(t, t.TempDir(), Options{
		StopWords: []string{"Acme", "公司"},
		Synonyms:  [][]string{{"car", "automobile"}, {"sign in", "login"}, {"退款", "退钱"}},
	})
	put(t, s, acme, "car: Acme automobiles", "login: login page", "sign: please sign in", "road: in a road sign", "zh: 公司可以退钱")
	for query, want := range map[string]string{
		"cars": "car", "acme": "", `"acme"`: "car", "acme page": "login", "login": "login sign", "Sign In": "login sign", "退款": "zh", "公司": "",
	} {
		expect(t, s, acme, Query{Text: query}, want)
	}
}

func TestFiltersAreExactAndComeBeforeTheLimit(t *testing.T) {
	s := newStore(t)
	put(t, s, acme,
		`{"id": "a", "text": "x", "v": "Ann"}`, `{"id": "b", "text": "x", "v": "ann"}`, `{"id": "c", "text": "x", "v": "12"}`,
		`{"id": "d", "text": "x", "v": 12.0}`, `{"id": "e", "text": "x", "v": ["ann", 1.2e1]}`, `{"id": "f", "text": "x", "w": "ann"}`,
		`{"id": "g", "text": "x", "v": 9007199254740993}`, `{"id": "h", "text": "x", "v": true}`, `{"id": "i", "text": "x", "v": "\u0041nn "}`,
	)
	for value, want := range map[string]string{
		`"Ann"`: "a", `"ann"`: "b e", `"12"`: "c", `12`: "d e", `120e-1`: "d e", `9007199254740993`: "g", `9007199254740992`: "",
		`true`: "h", `false`: "", `"true"`: "", `"Ann "`: "i", `["Ann", true]`: "a h", `[]`: "", `""`: "",
	} {
		expect(t, s, acme, Query{Text: "x", Limit: 2, Filters: []Filter{{"v", []byte(value)}}}, want)
	}
	expect(t, s, acme, Query{Text: "x", Filters: []Filter{{"v", []byte(`"ann"`)}, {"v", []byte(`12`)}}}, "e")
}

func TestTimeRangeAndListing(t *testing.T) {
	s := newStore(t)
	put(t, s, acme,
		`{"id": "feb", "text": "x", "time": "2025-02-01"}`, `{"id": "jan", "text": "x", "time": "2025-01-01"}`,
		`{"id": "east", "text": "x", "time": "2025-02-01T07:59:59+08:00"}`, `{"id": "never"}`, `{"id": "later"}`,
	)
	jan, feb := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2025, 2, 1, 0, 0, 0, 0, time.UTC)
	expect(t, s, acme, Query{Text: "x", Start: jan, End: feb}, "jan east")
	expect(t, s, acme, Query{End: feb}, "east jan")
	expect(t, s, acme, Query{Start: feb}, "feb")
	expect(t, s, acme, Query{Text: " "}, "feb east jan later never")
	expect(t, s, acme, Query{Offset: 1, Limit: 2}, "east jan")
}

func TestTenantsAreApartAndSharedDocumentsJoinOnRequest(t *testing.T) {
	s := newStore(t)
	var many []string
	for i := range 600 {
		many = append(many, fmt.Sprint(i, ": boiler boiler boiler"))
	}
	put(t, s, Tenant("shared"), many...)
	put(t, s, acme, `{"id": "mine", "text": "one boiler among other words", "user": "ann", "time": "2025-01-01"}`, "bare: boiler")
	put(t, s, Shared(), "manual: boiler manual", `{"id": "bobs", "text": "boiler for bob", "user": "bob"}`, `{"id": "old", "text": "boiler of long ago", "time": "1999-01-01"}`)

	expect(t, s, acme, Query{Text: "boiler", Limit: 3}, "bare mine")
	expect(t, s, acme, Query{Text: "boiler", WithShared: true}, "bare manual bobs old mine")
	expect(t, s, Tenant("new"), Query{Text: "manual", WithShared: true}, "manual")
	scoped := Query{Text: "boiler", WithShared: true, Filters: []Filter{{"user", []byte(`"ann"`)}}, Start: time.Unix(1e9, 0)}
	expect(t, s, acme, scoped, "manual mine")
	if r := ask(t, s, acme, scoped); !r.Hits[0].Shared || r.Hits[1].Shared || r.TotalMatched != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestFieldWeights(t *testing.T) {
	s := newStore(t)
	put(t, s, acme,
		`{"id": "text", "title": "pump", "text": "valve"}`, `{"id": "title", "title": "valve", "text": "pump"}`,
		`{"id": "tag", "title": "pump", "text": "pump", "tags": ["red", "safety valves"]}`,
	)
	weighted := func(text string, weights map[string]float64) Query {
		return Query{Text: text, Tuning: Tuning{Weights: weights}}
	}
	expect(t, s, acme, weighted("valve", nil), "title text")
	expect(t, s, acme, weighted("valve", map[string]float64{"text": 5}), "text title")
	expect(t, s, acme, weighted("valve", map[string]float64{"title": 0}), "text")
	expect(t, s, acme, weighted("valve", map[string]float64{"tags": 9}), "tag title text")
	expect(t, s, acme, weighted(`"safety valve"`, map[string]float64{"tags": 1}), "tag")
	expect(t, s, acme, weighted(`"red safety"`, map[string]float64{"tags": 1}), "")
	expect(t, s, acme, weighted("saf*", map[string]float64{"tags": 1}), "tag")
}

func TestK1AndBChangeTheOrder(t *testing.T) {
	s := newStore(t)
	put(t, s, acme, "long: valve valve "+strings.Repeat("filler ", 200), "short: valve leak")
	expect(t, s, acme, Query{Text: "valve"}, "short long")
	expect(t, s, acme, Query{Text: "valve", Tuning: Tuning{B: new(0.0)}}, "long short")
	if hits := ask(t, s, acme, Query{Text: "valve", Tuning: Tuning{K1: new(0.0)}}).Hits; math.Abs(hits[0].Score-hits[1].Score) > 1e-9 {
		t.Errorf("with k1 = 0 the scores differ: %v and %v", hits[0].Score, hits[1].Score)
	}
}

func TestScoreSaysHowMuchOfTheQueryIsAnswered(t *testing.T) {
	for _, others := range []int{0, 1, 10, 1000} {
		s := newStore(t)
		docs := []string{"a: boiler valve leak repair"}
		for i := range others {
			docs = append(docs, fmt.Sprintf("%d: boiler kettle steam w%d", i, i))
		}
		put(t, s, acme, docs...)
		for query, want := range map[string][2]float64{
			"boiler": {0.7, 0.8}, "valve leak": {0.7, 0.8}, "valve gasket": {0.35, 0.5}, "piano tuning lessons leak": {0.05, 0.19},
		} {
			if got := ask(t, s, acme, Query{Text: query}).Hits[0].Score; got < want[0] || got > want[1] {
				t.Errorf("beside %d others, %q scores %.2f, want %v", others, query, got, want)
			}
		}
		if r := ask(t, s, acme, Query{Text: "piano tuning lessons leak", Tuning: Tuning{Threshold: 0.2}}); len(r.Hits) != 0 || r.TotalMatched != 1 {
			t.Errorf("the threshold left %d hits of %d", len(r.Hits), r.TotalMatched)
		}
	}
}

func TestPaidOrdersPassTheThresholdAboveFailedOnes(t *testing.T) {
	for _, orders := range []int{2, 6, 60, 600} {
		for _, shape := range []string{`"title": "订单 %d %s"`, `"text": "订单 %d %s"`, `"title": "订单 %d", "text": "%s，3月发货，共 3 件"`} {
			s := newStore(t)
			var docs []string
			for i := range orders {
				docs = append(docs, fmt.Sprintf(`{"id": %d, `+shape+`}`, i, 1001+i, []string{"支付失败", "支付成功"}[i%2]))
			}
			put(t, s, acme, append(docs, `{"id": "stray", "text": "最近仓库盘点的 3 条注意事项"}`)...)
			hits := ask(t, s, acme, Query{Text: "最近3个月的支付成功订单", Limit: orders + 1, Tuning: Tuning{Threshold: 0.2}}).Hits
			hits = slices.DeleteFunc(hits, func(h Hit) bool { return h.ID == "stray" })
			if len(hits) < orders/2 || orders <= 6 && len(hits) < orders {
				t.Fatalf("%d orders like %s: %d hits", orders, shape, len(hits))
			}
			for i, hit := range hits {
				if strings.Contains(hit.Title+hit.Text, "成功") != (i < orders/2) {
					t.Fatalf("%d orders like %s: hit %d is %+v", orders, shape, i, hit)
				}
			}
		}
	}
}

func TestExplainSharesTheScoreOut(t *testing.T) {
	s := newStore(t)
	put(t, s, acme, "a: valve leak valve", "b: leak", "c: leak")
	terms := ask(t, s, acme, Query{Text: "leaks Valve absent", Explain: true}).Hits[0].Terms
	if len(terms) != 2 || terms[0].Term != "Valve" || terms[1].Term != "leaks" || math.Abs(terms[0].Share+terms[1].Share-1) > 1e-9 {
		t.Errorf("got %+v", terms)
	}
}

func TestSnippets(t *testing.T) {
	s := newStore(t)
	filler := strings.Repeat("lorem ipsum ", 100)
	put(t, s, acme,
		"html: <script>alert('xss')</script> & more", "zh: 本季度退款政策已经更新", `{"id": "title", "title": "Only a heading"}`,
		"long: valve "+filler+"the valve is leaking "+filler, "phrase: red car, red box",
	)
	for query, want := range map[string]string{
		"xss":        "&lt;script&gt;alert(&#39;<mark>xss</mark>&#39;)&lt;/script&gt; &amp; more",
		"退款政策":       "本季度<mark>退款政策</mark>已经更新",
		"head*":      "Only a <mark>heading</mark>",
		"valve leak": "ipsum the <mark>valve</mark> is <mark>leaking</mark> lorem",
		`"red box"`:  "red car, <mark>red box</mark>",
	} {
		if hit := ask(t, s, acme, Query{Text: query}).Hits[0]; !strings.Contains(hit.Highlighted, want) || len(hit.Snippet) > 250 {
			t.Errorf("%q gave %q", query, hit.Highlighted)
		}
	}
}

func TestBadSearchesAreInputErrors(t *testing.T) {
	s := newStore(t)
	for mention, q := range map[string]Query{
		"shorten": {Text: strings.Repeat("a", MaxQueryBytes+1)}, "negative": {Limit: -1}, "offset": {Offset: math.MaxInt},
		"k1": {Tuning: Tuning{K1: new(math.NaN())}}, "b is": {Tuning: Tuning{B: new(2.0)}}, "threshold": {Tuning: Tuning{Threshold: 5}},
		"weight": {Tuning: Tuning{Weights: map[string]float64{"title": -1}}}, "collection": {},
		"needs a string": {Filters: []Filter{{"v", []byte("null")}}}, "another name": {Filters: []Filter{{"id", []byte("1")}}},
		`"empty"`: {Filters: []Filter{{Field: "empty"}}},
	} {
		_, err := s.Search(t.Context(), acme, q)
		wantInputError(t, err, mention)
	}
}

func FuzzAnyTextIsAQueryAndADocument(f *testing.F) {
	for _, seed := range []string{`"a b" c* (((`, "\x00\xff\"", "§ §f", "ﷺ ⑴ ㍿ ﾊﾟ", "a\u0301* c++*", strings.Repeat("é退 ", 90) + "<b>"} {
		f.Add(seed)
	}
	s := newStore(f)
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > MaxQueryBytes {
			return
		}
		put(t, s, acme, "d: "+strings.ToValidUTF8(text, " "))
		check(t, verify(t, s))
		for _, hit := range ask(t, s, acme, Query{Text: text}).Hits {
			bare := strings.NewReplacer("<mark>", "", "</mark>", "").Replace(hit.Highlighted)
			if !(hit.Score > 0 && hit.Score <= 1) || !utf8.ValidString(hit.Snippet) || bare != html.EscapeString(hit.Snippet) {
				t.Errorf("got %+v", hit)
			}
		}
	})
}

func TestPhrasesPastTheirBudgetArePlainWords(t *testing.T) {
	s := newStore(t)
	put(t, s, acme, "a: valve")
	phrase := func(words int) string { return `"` + strings.Repeat("valve ", words) + `"` }
	expect(t, s, acme, Query{Text: phrase(128)}, "")
	expect(t, s, acme, Query{Text: phrase(129)}, "a")
	expect(t, s, acme, Query{Text: phrase(100) + phrase(29)}, "a")
}
