package httptool

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// Outgoing is the part of a request that comes from a tool and its arguments.
// Whatever in it could shadow a value of the operator's or the pipeline's is
// left out, as is whatever in Query could shadow FixedQuery.
type Outgoing struct {
	Method     string
	Path       string // from Path.Expand
	FixedQuery []Param
	Query      []Param
	Header     http.Header
	Cookies    []Param
	Body       []byte
}

// Send makes one request below options.URL and turns the answer, whatever its
// status, into a tool result.
func Send(ctx context.Context, options *upstream.Options, call *upstream.Request, out *Outgoing) (*rawjson.Node, error) {
	if err := CheckMethod(out.Method, out.Query); err != nil {
		return nil, err
	}
	request := options.NewRequest(ctx, out.Method, below(options.URL, out.Path), out.Body, call)
	addQuery(request.URL, call.Query, out.FixedQuery)
	addQuery(request.URL, call.Query, out.Query)
	for name, values := range out.Header {
		if _, set := request.Header[name]; !set {
			request.Header[name] = values
		}
	}
	addCookies(request, out.Cookies)
	response, err := options.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body []byte
	if out.Method != http.MethodHead {
		if body, err = readBody(ctx, options, response, call.Recipient); err != nil {
			return nil, err
		}
	}
	return result(response, body), nil
}

func below(base *url.URL, escapedPath string) *url.URL {
	target := *base
	if escapedPath != "" {
		target.RawPath = strings.TrimRight(base.EscapedPath(), "/") + escapedPath
		target.Path, _ = url.PathUnescape(target.RawPath)
	}
	return &target
}

// addQuery keeps a bound name from params even if it has no value in this call.
func addQuery(target *url.URL, bound url.Values, params []Param) {
	if len(params) == 0 {
		return
	}
	taken := NewNames(slices.AppendSeq(slices.Collect(maps.Keys(bound)), maps.Keys(target.Query()))...)
	params = taken.Without(params)
	if target.RawQuery != "" && len(params) > 0 {
		target.RawQuery += "&"
	}
	target.RawQuery += Encode(params, "&")
}

func addCookies(request *http.Request, cookies []Param) {
	if len(cookies) == 0 {
		return
	}
	lines := request.Header.Values("Cookie")
	if cookies = NewNames(CookieNames(request.Header)...).Without(cookies); len(cookies) > 0 {
		request.Header.Set("Cookie", strings.Join(append(slices.Clip(lines), Encode(cookies, "; ")), "; "))
	}
}

// CookieNames lists the cookies that a header sets, well formed or not.
func CookieNames(header http.Header) (names []string) {
	for _, line := range header.Values("Cookie") {
		for cookie := range strings.SplitSeq(line, ";") {
			name, _, _ := strings.Cut(cookie, "=")
			names = append(names, name)
		}
	}
	return names
}
