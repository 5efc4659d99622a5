package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// joined is n copies of a text, in which # stands for the copy's number.
func joined(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", strconv.Itoa(i))
	}
	return strings.Join(parts, separator)
}

func many(n int, text string) string { return joined(n, text, ",") }
func words(n int) string             { return joined(n, "w#x", " ") }

func post(path, body, holds string) request { return request{path, body, http.StatusOK, holds} }

func message(tool, arguments, more string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{` + arguments + `}` + more + `}}`
}

func call(tool, arguments string) request { return post("", message(tool, arguments, ""), served) }
func upload(documents string) request {
	return post("/collections/notes/documents", "["+documents+"]", "stored")
}
func search(query string) request { return post("/tools/notes", `{"query":"`+query+`"}`, `"snippet"`) }

func register(id, more string) request {
	return post("/register", `{"id":"`+id+`","capability":{"protocol":"http","endpoint":"plain"},`+more+`}`, "ok")
}

func schema(n int) string {
	return `"schema":{"properties":{` + many(n, `"p#":{"type":"integer"}`) + `}}`
}

// only measures a request; the others set the scene.
func only(measured request, before ...request) job {
	return job{before: before, measured: []request{measured}}
}

// anew measures n requests, in a new tenant each round.
func anew(n int, each func(i int) request) job {
	j := job{fresh: true}
	for i := range n {
		j.measured = append(j.measured, each(i))
	}
	return j
}

func once(r request) job { return job{measured: []request{r}, fresh: true} }

var workloads = []workload{
	{"arguments: keys", 2000, func(n int) job { return only(call("open", many(n, `"key#":#`))) }},
	{"arguments: keys, all refused", 2000, func(n int) job {
		return only(post("", message("closed", many(n, `"key#":#`), ""), "invalid_request"))
	}},
	{"arguments: rows that each take the tenant", 1000, func(n int) job { return only(call("rows", `"rows":[`+many(n, `{"n":#}`)+`]`)) }},
	{"arguments: rows, all refused", 1000, func(n int) job {
		return only(post("", message("rows", `"rows":[`+many(n, `{"n":"#"}`)+`]`, ""), "invalid_request"))
	}},
	{"arguments: unique items", 1000, func(n int) job { return only(call("unique", `"items":[`+many(n, `{"n":#}`)+`]`)) }},
	{"arguments: items under a rule", 500, func(n int) job { return only(call("ruled", `"items":[`+many(n, "#")+`]`)) }},
	{"arguments: escaped characters", 10_000, func(n int) job { return only(call("open", `"text":"`+strings.Repeat(`\u00e9`, n)+`"`)) }},
	{"arguments: digits of a number", 10_000, func(n int) job {
		return only(post("", message("number", `"n":`+strings.Repeat("7", n), ""), `"result"`))
	}},
	{"arguments: bytes 60 levels down", 50_000, func(n int) job {
		return only(call("open", `"a":`+strings.Repeat(`{"a":`, 59)+`"`+strings.Repeat("x", n)+`"`+strings.Repeat("}", 59)))
	}},
	{"arguments: levels, refused", 10_000, func(n int) job {
		return only(request{"/tools/open", `{"arguments":{"a":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `}}`, http.StatusBadRequest, ""})
	}},
	{"arguments: keys with a receipt", 2000, func(n int) job { return only(call("signed", many(n, `"key#":#`))) }},
	{"arguments: keys into a query string", 300, func(n int) job { return only(call("fetch", many(n, `"key#":#`))) }},
	{"message: keys of params", 2000, func(n int) job { return only(post("", message("open", "", ","+many(n, `"key#":#`)), served)) }},
	{"message: keys of _meta", 2000, func(n int) job {
		return only(post("", message("open", "", `,"_meta":{`+many(n, `"key#":#`)+`}`), served))
	}},
	{"message: calls in a batch", 1, func(n int) job {
		return only(post("", "["+many(n, strings.Replace(message("open", "", ""), `"id":1`, `"id":#`, 1))+"]", served))
	}},
	{"context: fields, refused", 2000, func(n int) job {
		return only(request{"/tools/open", `{"context":{` + many(n, `"key#":#`) + `}}`, http.StatusBadRequest, "limit"})
	}},
	{"context: items of a field", 50, func(n int) job { return only(post("/tools/listed", `{"context":{"ids":[`+many(n, "#")+`]}}`, served)) }},
	{"context: notes", 1, func(n int) job {
		return once(post("/contexts", `{"metadata":{`+many(n, `"key#":#`)+`}}`, "context_id"))
	}},
	{"context: contexts stored", 30, func(n int) job {
		return anew(n, func(i int) request {
			return post("/contexts", fmt.Sprintf(`{"metadata":{"topic":"w%d"}}`, i), "context_id")
		})
	}},
	{"answer: keys", 2000, func(n int) job { return only(call("open", fmt.Sprint(`"answer_keys":`, n))) }},
	{"answer: content blocks", 2000, func(n int) job { return only(call("open", fmt.Sprint(`"answer_blocks":`, n))) }},
	{"answer: events before it", 500, func(n int) job { return only(call("open", fmt.Sprint(`"answer_events":`, n))) }},
	{"answer: guarded rows", 2000, func(n int) job { return only(call("guarded", fmt.Sprint(`"answer_rows":`, n))) }},
	{"answer: keys with a receipt", 2000, func(n int) job { return only(call("signed", fmt.Sprint(`"answer_keys":`, n))) }},
	{"upload: documents", 500, func(n int) job { return once(upload(many(n, `{"id":"#","text":"valve w#x leaks at the pump"}`))) }},
	{"upload: one id, again and again", 500, func(n int) job { return once(upload(many(n, `{"id":"a","text":"valve w#x"}`))) }},
	{"upload: requests of one document", 20, func(n int) job {
		return anew(n, func(i int) request { return upload(fmt.Sprintf(`{"id":"%d","text":"valve w%[1]dx"}`, i)) })
	}},
	{"upload: words of a document", 3000, func(n int) job { return once(upload(`{"id":"a","text":"` + words(n) + `"}`)) }},
	{"upload: fields of a document", 500, func(n int) job { return once(upload(`{"id":"a",` + many(n, `"key#":"w#x"`) + `}`)) }},
	{"upload: items of a field", 500, func(n int) job { return once(upload(`{"id":"a","team":[` + many(n, `"w#x"`) + `]}`)) }},
	{"search: query words", 40, func(n int) job { return only(search(words(n)), upload(many(4000, `{"id":"#","text":"w#x"}`))) }},
	{"search: query words, all in the hit", 40, func(n int) job { return only(search(words(n)), upload(`{"id":"a","text":"`+words(4000)+`"}`)) }},
	{"search: words of a phrase", 40, func(n int) job {
		return only(search(`\"`+strings.Repeat("valve ", n)+`\"`), upload(`{"id":"a","text":"`+strings.Repeat("valve ", 20_000)+`"}`))
	}},
	{"search: Chinese characters", 100, func(n int) job {
		return only(search(strings.Repeat("订单退款", n/4)), upload(many(100, `{"id":"#","text":"`+strings.Repeat("订单退款", 100)+`"}`)))
	}},
	{"search: matches in the hit", 3000, func(n int) job {
		return only(search("valve"), upload(`{"id":"a","text":"`+strings.Repeat("valve ", n)+`"}`))
	}},
	{"search: matching documents", 500, func(n int) job { return only(search("valve"), upload(many(n, `{"id":"#","text":"valve w#x"}`))) }},
	{"search: values of a filter", 10, func(n int) job {
		return only(post("/tools/notes", `{"query":"valve","context":{"team":[`+many(n, `"t#"`)+`]}}`, `"snippet"`), upload(many(1000, `{"id":"#","text":"valve","team":"t#"}`)))
	}},
	{"skills: schema properties, registered", 40, func(n int) job { return once(register("a", schema(n))) }},
	{"skills: schema properties, called", 40, func(n int) job { return only(call("a", many(n, `"p#":#`)), register("a", schema(n))) }},
	{"skills: enum values, registered", 100, func(n int) job {
		return once(register("a", `"schema":{"properties":{"p":{"enum":[`+many(n, `"v#"`)+`]}}}`))
	}},
	{"skills: requirements, registered", 1, func(n int) job {
		return once(register("a", `"context_requirements":{`+many(n, `"f#":{"type":"string"}`)+`}`))
	}},
	{"skills: registrations", 30, func(n int) job {
		return anew(n, func(i int) request { return register(fmt.Sprint("s", i), fmt.Sprintf(`"description":"valve w%dx"`, i)) })
	}},
	{"skills: words routed", 40, func(n int) job {
		return only(post("/route", `{"query":"`+words(n)+`"}`, "skill_id"), register("a", `"description":"`+words(4000)+`"`))
	}},
}
