// Package console is the operators' web page: static files that hold no data,
// and the JSON API that they call. [gateway.Operator] decides what each
// caller sees.
package console

import (
	"net/http"
	"net/netip"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/restdoor"
	"github.com/ctxgate/ctxgate/internal/web"
	"github.com/ctxgate/ctxgate/policy"
)

// Endpoints lists the API's operations.
var Endpoints = []restdoor.Endpoint{
	endpoint(http.MethodGet, "/console/api/session", (*exchange).session),
	endpoint(http.MethodGet, "/console/api/contexts", (*exchange).contexts),
	endpoint(http.MethodGet, "/console/api/calls", (*exchange).calls),
	endpoint(http.MethodGet, "/console/api/series", (*exchange).series),
	endpoint(http.MethodGet, "/console/api/skills", (*exchange).skills),
	endpoint(http.MethodPost, "/console/api/explain", (*exchange).explain),
}

// exchange is one request of an operator.
type exchange struct {
	*http.Request
	gateway    *gateway.Gateway
	credential *identity.Credential
	operator   *gateway.Operator
}

func endpoint(method, path string, answer func(*exchange) (any, error)) restdoor.Endpoint {
	serve := func(g *gateway.Gateway, w http.ResponseWriter, r *http.Request, credential *identity.Credential) error {
		if peer, _ := netip.ParseAddrPort(r.RemoteAddr); credential.Trusted && !peer.Addr().IsLoopback() {
			return fault.New(fault.OriginForbidden, "with `auth none`, the console answers only on the gateway's own machine")
		}
		operator, err := g.Operator(credential, r.URL.Query().Get("tenant"))
		if err != nil {
			return err
		}
		value, err := answer(&exchange{r, g, credential, operator})
		if err == nil {
			restdoor.Answer(w, value)
		}
		return err
	}
	return restdoor.Endpoint{Method: method, Path: path, Serve: serve}
}

type session struct {
	Subject string      `json:"subject"`
	Tenant  string      `json:"tenant"`
	Admin   bool        `json:"admin"`
	Open    bool        `json:"open"`
	Mode    policy.Mode `json:"mode"`
}

func (x *exchange) session() (any, error) {
	owner, settings := x.operator.Owner, x.gateway.Config
	return session{owner.Subject, owner.Tenant, x.operator.Admin, settings.Open(), settings.Mode}, nil
}

func (x *exchange) explain() (any, error) {
	data, err := web.ReadBody(x.Request, x.gateway.Config.MaxBody, web.JSON)
	if err != nil {
		return nil, err
	}
	body, err := rawjson.Parse(data, 1)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "the body is not valid JSON: %v", err)
	}
	var trial gateway.Trial
	if err := gateway.Decode(body, "the body", &trial); err != nil {
		return nil, err
	}
	if !trial.Imagines() {
		return x.gateway.Try(x.Context(), trial, x.credential)
	} else if !x.operator.Admin {
		return nil, fault.New(fault.InsufficientScope, "only a token with the scope admin may explain another caller's call; leave out claims and scopes")
	}
	return x.gateway.Try(x.Context(), trial, nil)
}
