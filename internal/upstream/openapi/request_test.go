package openapi

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

func TestStyles(t *testing.T) {
	const list, object = `["s","x,l"]`, `{"R":1,"G":"a b"}`
	for _, c := range [][4]string{
		{v30, "in: query", list, "/a?p=s&p=x%2Cl"},
		{v30, "in: query, style: form, explode: false", list, "/a?p=s,x%2Cl"},
		{v30, "in: query, explode: false", object, "/a?p=R,1,G,a%20b"},
		{v30, "in: query", object, "/a?R=1&G=a%20b"},
		{v30, "in: query", "7340012345678901233", "/a?p=7340012345678901233"},
		{v30, "in: query", "null", "/a"},
		{v30, "in: query", `""`, "/a?p="},
		{v30, "in: query, style: spaceDelimited", list, "/a?p=s%20x%2Cl"},
		{v30, "in: query, style: pipeDelimited", list, "/a?p=s%7Cx%2Cl"},
		{v30, "in: query, style: deepObject", `{"max":40}`, "/a?p%5Bmax%5D=40"},
		{v30, "in: query, style: deepObject", `{"a":{"b":[1]}}`, "/a?p%5Ba%5D%5Bb%5D%5B0%5D=1"},
		{v30, "in: query, allowReserved: true", `"a/b:c&d=#"`, "/a?p=a/b:c%26d%3D%23"},
		{v30, "in: query, content: {application/json: {}}", `["s"]`, "/a?p=%5B%22s%22%5D"},
		{v30, "in: path", `"Q1 plan/v2?#"`, "/a/Q1%20plan%2Fv2%3F%23"},
		{v30, "in: path", list, "/a/s,x%2Cl"},
		{v30, "in: path, explode: true", object, "/a/R=1,G=a%20b"},
		{v30, "in: path, style: label", list, "/a/.s,x%2Cl"},
		{v30, "in: path, style: label, explode: true", object, "/a/.R=1.G=a%20b"},
		{v30, "in: path, style: matrix", object, "/a/;p=R,1,G,a%20b"},
		{v30, "in: path, style: matrix, explode: true", list, "/a/;p=s;p=x%2Cl"},
		{v30, "in: path, style: matrix, explode: true", object, "/a/;R=1;G=a%20b"},
		{v2, "in: query, type: array", list, "/a?p=s,x%2Cl"},
		{v2, "in: query, type: array, collectionFormat: multi", list, "/a?p=s&p=x%2Cl"},
		{v2, "in: query, type: array, collectionFormat: tsv", list, "/a?p=s%09x%2Cl"},
		{v2, "in: path, type: array, collectionFormat: pipes", list, "/a/s%7Cx%2Cl"},
	} {
		path := "/a"
		if strings.Contains(c[1], "path") {
			path = "/a/{p}"
		}
		open(t, fmt.Sprintf("%spaths: {'%s': {get: {parameters: [{name: p, %s}]}}}", c[0], path, c[1])).sends(`{"p":`+c[2]+`}`, "GET "+c[3])
	}
}

func TestHeadersAndCookies(t *testing.T) {
	f := open(t, v30+`
paths:
  /a:
    parameters: [{name: x-list, in: header, required: true, schema: {type: integer}}]
    get:
      parameters: [{name: X-List, in: header}, {name: theme, in: cookie}, {name: prefs, in: cookie}]
      responses: {200: {content: {application/xml: {}, application/vnd.shop+json: {}}}}
`, func(o *upstream.Options, _ *Config) { o.Header = http.Header{"Cookie": {"sid=9"}} })
	got := f.sends(`{"X-List":["a b",2],"theme":"x; sid=1","prefs":{"SID":"2","lang":"en"}}`, "GET /a")
	equal(t, got.Header.Get("X-List"), "a b,2")
	equal(t, got.Header.Get("Cookie"), "sid=9; theme=x%3B%20sid%3D1; lang=en")
	equal(t, got.Header.Get("Accept"), "application/vnd.shop+json, */*;q=0.1")
	f.refuses(`{"X-List":"a\r\nX-Admin: 1"}`)
}

const clash = v30 + `
paths:
  /bins/{code}:
    put:
      operationId: put
      parameters:
        - {name: code, in: path}
        - {name: code, in: query}
        - {name: filter, in: query, style: deepObject, schema: {properties: {code: {}}}}
      requestBody: {content: {application/json: {schema: {properties: {code: {type: string}}}}}}
`

func TestOneNameInSeveralPlaces(t *testing.T) {
	f := open(t, clash)
	f.sends(`{"code":"A1","query":{"code":"B2"},"body":{"code":"C3"}}`, `PUT /bins/A1?code=B2 {"code":"C3"}`)
}

func TestAnInputNamedLikeALocation(t *testing.T) {
	f := open(t, v30+`
paths:
  /a/{query}:
    post:
      parameters: [{name: body, in: query}]
      requestBody: {content: {application/json: {schema: {type: array}}}}
`)
	f.sends(`{"path":{"query":"p"},"query":{"body":"q"},"body":[1]}`, "POST /a/p?body=q [1]")
}

func TestWhatTheGatewaySetsIsNeitherOfferedNorOverridden(t *testing.T) {
	var headers string
	for name := range strings.FieldsSeq("authorization Cookie Host X-MCP-Context-ID X_Mcp_Context traceparent Connection Proxy-Authorization X-HTTP-Method-Override api_key X_Tenant") {
		headers += "{in: header, required: true, name: " + name + "}, "
	}
	f := open(t, v30+`
paths:
  /a?action=list#2:
    post:
      parameters: [`+headers+`{name: Org, in: query}, {name: key, in: query}, {name: action, in: query}, {name: more, in: query}]
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {additionalProperties: true}}}}
`, func(o *upstream.Options, c *Config) {
		o.Header, o.URL.RawQuery = http.Header{"Api-Key": {"k"}}, "key=k"
		c.BoundHeaders, c.BoundQuery = []string{"X-Tenant"}, []string{"org", "region"}
	})
	f.bound = upstream.Request{Header: http.Header{"X-Tenant": {"a"}}, Query: url.Values{"org": {"a"}}}
	equal(t, strings.Join(namesOf(f.schema().Get("properties").Members()), " "), "more body")
	got, err := f.try(`{"authorization":"x","X_Tenant":"b","Org":"b","more":{"ORG[]":"b","region":"b","context_enhanced":"b","key":"x","action":"drop","q":1},"body":{"org":"b","n":2}}`)
	equal(t, err, nil)
	equal(t, got.String(), "POST /a?key=k&org=a&action=list&q=1 n=2")
	equal(t, fmt.Sprint(got.Header["Authorization"], got.Header["X_tenant"], got.Header["X-Tenant"]), "[] [] [a]")
}

func TestChosenKeysCannotStandInForAnInput(t *testing.T) {
	f := open(t, v30+`
paths:
  /a:
    post:
      parameters: [{name: more, in: query}, {name: org_id, in: query}, {name: deep, in: query, style: deepObject}]
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {properties: {user: {}}, additionalProperties: true}}}}
`)
	f.sends(`{"org_id":"a","more":{"org_id":"a"}}`, "POST /a?org_id=a")
	f.refuses(`{"org_id":"a","more":{"org_id":"b"}}`, `{"more":{"orgId":"b"}}`, `{"deep":{"org":"a"},"more":{"deep[org]":"b"}}`,
		`{"deep":{"a":{"org":"a"},"a][org":"b"}}`, `{"org_id":"a","body":{"org_id":"b"}}`, `{"body":{"user":"a","user[]":"b"}}`)
}

func TestALongKeyOverALongArrayIsRefused(t *testing.T) {
	large := `{"` + strings.Repeat("n", 50_000) + `":[` + strings.Repeat("0,", 50_000) + `0]}`
	f := open(t, v30+"paths: {/a: {post: {parameters: [{name: deep, in: query, style: deepObject}], requestBody: {content: {multipart/form-data: {}}}}}}")
	for _, name := range []string{"deep", "body"} {
		_, err := f.try(`{"` + name + `":` + large + `}`)
		equal(t, fault.Is(err, fault.TooLarge), true)
	}
}

func TestAPathArgumentCannotReachAnotherOperation(t *testing.T) {
	f := open(t, v30+`
paths:
  /users/{id}: {get: {}}
  /users/me: {get: {tags: [hidden]}}
  /users/new: {post: {}}
  /users/{id}:export: {get: {}}
  /users/{id}/keys: {get: {}}
  /{kind}/{id}: {get: {}}
`, func(_ *upstream.Options, c *Config) { c.Exclude.Tags = []string{"hidden"} })
	for _, id := range []string{"me", "ME", "me/", "7:export", "a/b:export", "7/keys", "", ".", "..", "../admin"} {
		f.refuses(`{"id":"` + id + `"}`)
	}
	f.refuses(`{}`, `{"id":[]}`)
	f.sends(`{"id":"new"}`, "GET /users/new")
	f.sends(`{"id":"7/x"}`, "GET /users/7%2Fx")
}

func withBody(required bool, content string) string {
	return fmt.Sprintf("%spaths: {/a: {post: {requestBody: {required: %v, content: {%s}}}}}", v30, required, content)
}

func TestBodies(t *testing.T) {
	const fields = "{schema: {type: object, properties: {n: {}, o: {}}}"
	for _, c := range []struct {
		required                              bool
		content, arguments, contentType, want string
	}{
		{true, "application/xml: {}, application/json: " + fields + "}", `{"n":7340012345678901233,"o":null}`, "application/json", `{"n":7340012345678901233,"o":null}`},
		{true, "application/merge-patch+json: " + fields + "}", `{}`, "application/merge-patch+json", `{}`},
		{false, "application/json: " + fields + "}", `{}`, "", ""},
		{false, "application/json: {schema: {required: [n], properties: {n: {}}}}", `{}`, "", ""},
		{true, "'*/*': {schema: {allOf: [{properties: {a: {}}}, {properties: {a: {}, b: {}}}]}}", `{"a":1,"b":2}`, "application/json", `{"a":1,"b":2}`},
		{true, "application/json: {}", `{"body":{"a":1,"Context_Enhanced":{}}}`, "application/json", `{"a":1}`},
		{true, "application/json: {schema: {properties: {a: {}, context_enhanced: {}}}}", `{"a":1}`, "application/json", `{"a":1,"context_enhanced":{"t":"a"}}`},
		{true, formType + ": " + fields + "}", `{"n":["a&b",2],"o":{"k":1}}`, formType, "n=a%26b&n=2&o=%7B%22k%22%3A1%7D"},
		{true, formType + ": " + fields + ", encoding: {n: {explode: false}, o: {style: deepObject}}}", `{"n":[1,2],"o":{"k":1}}`, formType, "n=1,2&o%5Bk%5D=1"},
		{true, "application/xml: " + fields + "}", `{"body":"<a/>"}`, "application/xml", "<a/>"},
		{true, "application/pdf: {}", `{"body":"AAEC/w=="}`, "application/pdf", "\x00\x01\x02\xff"},
		{true, "image/*: {}", `{"body":"data:image/png;base64,AAEC"}`, "image/png", "\x00\x01\x02"},
	} {
		got := open(t, withBody(c.required, c.content)).sends(c.arguments, "")
		equal(t, got.Header.Get("Content-Type")+" "+got.body, c.contentType+" "+c.want)
	}
	open(t, withBody(true, "application/pdf: {}")).refuses(`{"body":"not base64!"}`, `{"body":"data:,text"}`)
}

const upload = v31 + `
paths:
  /a:
    post:
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties:
                tags: {type: array}
                meta: {type: object}
                files: {type: array, items: {type: string, contentMediaType: image/png}}
            encoding: {files: {contentType: 'image/png, image/gif'}}
`

// parts shows a multipart body on one line, with | between the parts.
func parts(r received) string {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return strings.NewReplacer("--"+params["boundary"], "|", "\r\n", " ", "Content-Disposition: form-data; ", "").Replace(r.body)
}

func TestMultipart(t *testing.T) {
	got := open(t, upload).sends(`{"tags":["a","b"],"meta":{"k":1},"files":["aGk=","data:image/gif;name=..%2Fa%22%0D%0A.gif;base64,aG8="]}`, "")
	equal(t, parts(got), `| name="tags"  a | name="tags"  b | name="meta" Content-Type: application/json  {"k":1} `+
		`| name="files"; filename="files" Content-Type: image/png  hi | name="files"; filename="a\"%0D%0A.gif" Content-Type: image/gif  ho |-- `)
}

const swaggerForm = v2 + `
paths:
  /a:
    post:
      parameters:
        - {name: ids, in: formData, type: array, required: true}
`

func TestSwaggerBodies(t *testing.T) {
	open(t, swaggerForm).sends(`{"ids":[1,2]}`, "POST /a ids=1,2")
	got := open(t, swaggerForm+"        - {name: f, in: formData, type: file}").sends(`{"ids":[1,2],"f":"aGk="}`, "")
	equal(t, parts(got), `| name="ids"  1,2 | name="f"; filename="f" Content-Type: application/octet-stream  hi |-- `)
	open(t, v2+`
paths: {/a: {post: {parameters: [{$ref: '#/parameters/pet'}]}}}
parameters: {pet: {name: pet, in: body, schema: {$ref: '#/definitions/Pet'}}}
definitions: {Pet: {properties: {age: {type: integer, x-nullable: true}}}}
`).sends(`{"age":null}`, `POST /a {"age":null}`)
}

func TestAPostCannotStandForAnotherMethodNorAFormForTheQuery(t *testing.T) {
	f := open(t, v30+`
paths:
  /a:
    post:
      parameters: [{name: account, in: query}, {name: more, in: query, schema: {type: object}}]
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {meta: {type: object}}}
            encoding: {meta: {explode: true}}
`)
	f.sends(`{"account":"mine","more":{"method":"card"},"meta":{"note":"x"}}`, "POST /a?account=mine&method=card note=x")
	f.refuses(`{"more":{"_method":"DELETE"}}`, `{"meta":{"_METHOD":"DELETE"}}`, `{"account":"mine","meta":{"account":"other"}}`)
}
