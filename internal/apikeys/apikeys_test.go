package apikeys

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

type fields = map[string]string

var tenants = Gateway{Realms: identity.Realms{""}, Bindings: []Binding{{Field: "tenant_id", Claim: "org"}, {Field: "user_id", Claim: "sub"}}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, where db.Location) *Store {
	return New(testdb.Open(t, where))
}

func sending(header http.Header) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	r.Header = header
	return r
}

func keyed(secret string) *http.Request { return sending(http.Header{identity.HeaderAPIKey: {secret}}) }

func wantRefusal(t *testing.T, a *Authenticator, r *http.Request, reason string) {
	t.Helper()
	if _, err := a.Authenticate(r); !fault.Is(err, fault.Unauthenticated) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want a refusal with %q", err, reason)
	}
}

func TestAKeyBecomesACredential(t *testing.T) {
	where := testdb.Location(t)
	store := open(t, where)
	key := &Key{
		Owner: "ann", Fields: fields{"tenant_id": "acme"}, Scopes: []string{"hr"}, Roles: []string{"clerk"},
		Claims: map[string]jsontext.Value{"level": []byte("3")},
	}
	secret, a := must(store.Create(t.Context(), key)), store.Authenticator(tenants)
	c := must(a.Authenticate(sending(http.Header{"Authorization": {"Bearer " + secret}})))
	want := `{"level":3,"org":"acme","sub":"key:ann","key_id":"` + key.ID + `","scope":"hr","roles":["clerk"]}`
	if string(c.AllClaims) != want || c.Subject != "key:ann" || c.KeyID != key.ID || !c.Has("hr") || string(c.Fields["tenant_id"]) != `"acme"` || c.SubjectToken() != "" {
		t.Errorf("got %+v with %s", c, c.AllClaims)
	}
	wantRefusal(t, a, keyed(secret[:len(secret)-1]), "not known")
	wantRefusal(t, a, sending(http.Header{"Authorization": {"Bearer other"}, identity.HeaderAPIKey: {secret}}), "one credential")
	wantRefusal(t, store.Authenticator(Gateway{Realms: tenants.Realms}), keyed(secret), "realm or tenant")
	wantRefusal(t, store.Authenticator(Gateway{Realms: identity.Realms{"other"}, Bindings: tenants.Bindings}), keyed(secret), "realm or tenant")
	for _, file := range must(filepath.Glob(where.DataDir + "/*")) {
		if strings.Contains(string(must(os.ReadFile(file))), secret[strings.LastIndex(secret, "_"):]) {
			t.Errorf("%s holds the secret", file)
		}
	}
}

func TestOnlyTheOperatorMakesAKeyAUser(t *testing.T) {
	named := tenants.credential(&Key{Owner: "ci", Fields: fields{"user_id": "ann"}})
	acting := tenants.credential(&Key{Owner: "ci", Subject: "ann"})
	if named.Subject != "key:ci" || string(named.Fields["user_id"]) != `"ann"` || acting.Subject != "ann" || string(acting.Claims["sub"]) != `"ann"` {
		t.Errorf("got %+v and %+v", named, acting)
	}
}

func TestKeysEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		where := testdb.SQLite(t)
		command, a := open(t, where), open(t, where).Authenticator(tenants)
		revoked := must(command.Create(t.Context(), &Key{Owner: "a"}))
		brief := must(command.Create(t.Context(), &Key{Owner: "b", Expires: time.Now().Add(time.Millisecond)}))
		must(a.Authenticate(keyed(revoked)))
		must(a.Authenticate(keyed(brief)))
		first := must(command.Revoke(t.Context(), revoked))
		time.Sleep(time.Millisecond)
		wantRefusal(t, a, keyed(brief), "expired")
		time.Sleep(time.Second - time.Millisecond)
		wantRefusal(t, a, keyed(revoked), "revoked")
		if again := must(command.Revoke(t.Context(), first.ID)); !again.Revoked.Equal(first.Revoked) || len(must(command.List(t.Context()))) != 2 {
			t.Errorf("revoked at %v, then at %v", first.Revoked, again.Revoked)
		}
		if _, err := command.Revoke(t.Context(), "nothing"); !errors.Is(err, ErrUnknown) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnOutageIsNotARefusal(t *testing.T) {
	store := open(t, testdb.Location(t))
	secret := must(store.Create(t.Context(), &Key{Owner: "a"}))
	store.db.Close()
	if _, err := store.Authenticator(tenants).Authenticate(keyed(secret)); !fault.Is(err, fault.Unavailable) {
		t.Errorf("got %v", err)
	}
}

func TestUselessKeysAreNotMade(t *testing.T) {
	store, acme := open(t, testdb.Location(t)), fields{"tenant_id": "acme"}
	for want, key := range map[string]*Key{
		"needs an owner": {Owner: " ", Fields: acme},
		"add --tenant":   {Owner: "a"},
		"1 to 256":       {Owner: "a", Fields: fields{"tenant_id": ""}},
		"cannot set it":  {Owner: "a", Fields: fields{"tenant_id": "acme", "region": "eu"}},
		"in the past":    {Owner: "a", Fields: acme, Expires: time.Unix(1, 0)},
		"not a scope":    {Owner: "a", Fields: acme, Scopes: []string{"invoke:get_*"}},
		"the claim sub":  {Owner: "a", Fields: acme, Claims: map[string]jsontext.Value{"sub": []byte(`"root"`)}},
		`realm "x"`:      {Owner: "a", Fields: acme, Realm: "x"},
	} {
		err := tenants.Check(key)
		if err == nil {
			_, err = store.Create(t.Context(), key)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := tenants.Check(&Key{Owner: "backend", Scopes: []string{identity.ScopeAssert}}); err != nil {
		t.Errorf("a key that asserts its tenant: %v", err)
	}
}
