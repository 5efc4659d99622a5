package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/bench/internal/stats"
	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/rule"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/switches"
	"github.com/ctxgate/ctxgate/internal/testissuer"
)

const (
	audience = "https://gateway.test/mcp"
	callers  = 1000 // who take turns
)

func measureChecks() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "ctxgate-bench"))
	defer os.RemoveAll(dir)
	database := must(db.Open(ctx, db.Location{DataDir: dir}))
	defer database.Close()
	fmt.Printf("%-44s %10s\n", "Checks, 1,000 callers in turn", "each")
	measureLogins(ctx, dir, database)

	board := must(switches.Open(ctx, database, slog.Default()))
	defer board.Close()
	must(board.Set(ctx, switches.Tenant, "off", true))
	owners := make([]identity.Owner, callers)
	for i := range owners {
		owners[i] = identity.Owner{Tenant: fmt.Sprint("tenant", i%100), Subject: fmt.Sprint("user", i)}
	}
	report("switch", func(i int) error { return board.Check(switches.Tenant, owners[i].Tenant) })

	ample := limits.Rate{Count: 1e9, Period: time.Second}
	limiter := limits.New([]limits.Limit{{Per: limits.Tenant, Rate: ample}, {Per: limits.Subject, Rate: ample}, {Per: limits.Skill, Rate: ample}}, new(limits.Counters))
	report("limits per tenant, subject and skill", func(i int) error {
		pass := must(limiter.Admit(ctx, owners[i]))
		defer pass.Done()
		return pass.Skill(ctx, "find")
	})

	allow := must(rule.Parse(`"finance" in claims.groups && arguments.amount <= 500`))
	input := rule.Input{Claims: []byte(`{"sub":"ann","org_id":"acme","groups":["eu","finance"]}`), Arguments: []byte(`{"order":"A-1","amount":20}`)}
	report("rule over claims and arguments", func(int) error { return allow.Check(input) })

	signer := signing.New(database)
	report("signature of a token", func(i int) error {
		_, err := signer.Sign(ctx, "jwt", owners[i])
		return err
	})
}

func measureLogins(ctx context.Context, dir string, database *db.DB) {
	issuer, staff := trust(dir, "staff")
	_, partner := trust(dir, "partner")
	store := apikeys.New(database)
	keys := store.Authenticator(apikeys.Gateway{Realms: identity.Realms{""}})
	var withToken, withKey []*http.Request
	for i := range callers {
		name := fmt.Sprint("user", i)
		withToken = append(withToken, bearing(issuer.Token(testissuer.Claims{"sub": name, "org_id": "acme", "profile": strings.Repeat("x", 500)})))
		withKey = append(withKey, bearing(must(store.Create(ctx, &apikeys.Key{Owner: name}))))
	}
	login := func(name string, requests []*http.Request, issuers ...identity.Issuer) {
		methods := must(identity.Methods{Issuers: issuers, Keys: keys}.Join())
		report(name, func(i int) error {
			_, err := methods.Authenticate(requests[i])
			return err
		})
	}
	login("cached token of 1 KB", withToken, staff)
	login("cached token of 1 KB, two issuers", withToken, staff, partner)
	login("cached API key", withKey, staff)
}

func trust(dir, name string) (*testissuer.Issuer, identity.Issuer) {
	issuer, file := testissuer.New(name, audience), filepath.Join(dir, name+".json")
	must(0, os.WriteFile(file, issuer.JWKS(), 0o600))
	return issuer, must(identity.NewJWT(identity.JWTConfig{Issuer: name, Audiences: []string{audience}, JWKS: file}, []string{"org_id"}, slog.Default()))
}

func bearing(token string) *http.Request {
	return &http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}}
}

// report prints the median of passes over all callers. The first fills the caches.
func report(name string, check func(caller int) error) {
	passes := make([]time.Duration, 31)
	for pass := range passes {
		began := time.Now()
		for caller := range callers {
			must(0, check(caller))
		}
		passes[pass] = time.Since(began) / callers
	}
	fmt.Printf("%-44s %7.2f µs\n", name, float64(stats.Median(passes))/float64(time.Microsecond))
}
