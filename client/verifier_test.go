package client

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"
	"github.com/lestrrat-go/jwx/v3/jwk"
)

// keyServer stands for a gateway, and signs with a library other than the verifier's.
type keyServer struct {
	*Verifier
	t         *testing.T
	private   map[string]*ecdsa.PrivateKey
	published []jwk.Key
	status    int
	loads     int
	delay     time.Duration
	// lagsUntil is when the newest key begins to be served.
	lagsUntil time.Time
}

// withKeyServer runs a test on a virtual clock, with the key "first" published.
func withKeyServer(t *testing.T, test func(*testing.T, *keyServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &keyServer{t: t, private: map[string]*ecdsa.PrivateKey{}, status: http.StatusOK}
		s.Verifier, _ = NewVerifier(VerifierOptions{Gateway: gatewayURL, Audience: "orders", Transport: inMemory(s.serve)})
		s.publish("first")
		test(t, s)
	})
}

func (s *keyServer) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.String() != gatewayURL+"/jwks.json" {
		s.t.Errorf("the keys were loaded from %s", r.URL)
	}
	time.Sleep(s.delay)
	keys := s.published
	if s.loads++; time.Now().Before(s.lagsUntil) {
		keys = keys[1:]
	}
	w.Header().Set("Location", "https://other.test/keys")
	w.WriteHeader(s.status)
	_ = json.MarshalWrite(w, map[string][]jwk.Key{"keys": keys})
}

func (s *keyServer) key(id string) *ecdsa.PrivateKey {
	if s.private[id] == nil {
		s.private[id], _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	return s.private[id]
}

func (s *keyServer) publish(id string) {
	public, _ := jwk.Import(&s.key(id).PublicKey)
	_ = public.Set(jwk.KeyIDKey, id)
	s.published = append([]jwk.Key{public}, s.published...)
}

func newToken(keyID string, changes jwt.MapClaims) *jwt.Token {
	claims := jwt.MapClaims{"iss": "ctxgate", "aud": "orders", "exp": time.Now().Add(time.Minute).Unix(), "tenant_id": "acme"}
	maps.Copy(claims, changes)
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	token.Header["typ"], token.Header["kid"] = "ctxgate-context+jwt", keyID
	return token
}

func (s *keyServer) sign(token *jwt.Token, key any) http.Header {
	signed, err := token.SignedString(key)
	if err != nil {
		s.t.Fatal(err)
	}
	return http.Header{"X-Mcp-Context-Token": {signed}}
}

func (s *keyServer) token(keyID string, changes jwt.MapClaims) http.Header {
	return s.sign(newToken(keyID, changes), s.key(keyID))
}

// want sends headers through the middleware.
func (s *keyServer) want(header http.Header, status int, text string) {
	s.t.Helper()
	recorder, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header = header
	s.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte("served " + ClaimsFrom(r.Context()).Tenant))
	})).ServeHTTP(recorder, request)
	if body := recorder.Body.String(); recorder.Code != status || !strings.Contains(body, text) || strings.Contains(body, "served") != (status == http.StatusOK) {
		s.t.Errorf("got %d %q, want %d and %q", recorder.Code, body, status, text)
	}
}

func TestEachCheckRefusesItsKindOfToken(t *testing.T) {
	withKeyServer(t, func(_ *testing.T, s *keyServer) {
		good := s.token("first", nil)
		s.want(good, 200, "served acme")
		s.want(http.Header{}, 401, "through the gateway")
		s.want(http.Header{"X-Mcp-Context-Token": {good.Get("X-Mcp-Context-Token"), "x"}}, 401, "one X-Mcp-Context-Token")
		s.want(http.Header{"X-Mcp-Context-Token": {"x.y"}}, 401, "not a signed JWT")
		s.want(s.token("first", jwt.MapClaims{"iss": "other"}), 401, "not a gateway's")
		s.want(s.token("first", jwt.MapClaims{"aud": "billing"}), 401, "billing")
		s.want(s.token("first", jwt.MapClaims{"exp": nil}), 401, "expired")
		s.want(s.token("first", jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix()}), 401, "not valid yet")
		s.want(s.sign(newToken("first", nil), s.key("other")), 401, "signature")
		s.want(s.token("other", nil), 401, "current key")

		receipt, unsigned := newToken("first", nil), newToken("first", nil)
		receipt.Header["typ"] = "ctxgate-receipt+jwt"
		s.want(s.sign(receipt, s.key("first")), 401, "type")
		unsigned.Method, unsigned.Header["alg"] = jwt.SigningMethodNone, "none"
		s.want(s.sign(unsigned, jwt.UnsafeAllowNoneSignatureType), 401, "sign")

		time.Sleep(tokenLifetime + clockSkew/2)
		s.want(good, 200, "")
		time.Sleep(clockSkew)
		s.want(good, 401, "expired")
	})
}

func TestRotationFailsNoCallAndRetiresTheOldKey(t *testing.T) {
	withKeyServer(t, func(_ *testing.T, s *keyServer) {
		s.want(s.token("first", nil), 200, "")
		time.Sleep(time.Hour)
		s.publish("second")
		s.lagsUntil = time.Now().Add(loadSpacing)
		s.want(s.token("second", nil), 200, "")
		s.want(s.token("first", nil), 200, "")
		s.published = s.published[:1]
		time.Sleep(2 * maxKeysAge)
		s.want(s.token("first", nil), 401, "current key")
		s.want(s.token("second", nil), 200, "")

		s.publish("first") // a backup is restored
		s.want(s.token("first", nil), 200, "")
	})
}

func TestIdleServiceRefusesAWithdrawnKey(t *testing.T) {
	withKeyServer(t, func(_ *testing.T, s *keyServer) {
		s.want(s.token("first", nil), 200, "")
		s.published = nil
		s.publish("second")
		time.Sleep(time.Hour)
		s.want(s.token("first", nil), 401, "current key")
	})
}

func TestSlowGatewayHoldsUpAKnownKeyOnlyBriefly(t *testing.T) {
	withKeyServer(t, func(t *testing.T, s *keyServer) {
		s.want(s.token("first", nil), 200, "")
		s.delay, s.status = loadTimeout/2, http.StatusServiceUnavailable
		time.Sleep(time.Hour)
		for _, want := range []time.Duration{recheckWait, 0} {
			began := time.Now()
			if s.want(s.token("first", nil), 200, ""); time.Since(began) != want {
				t.Errorf("it waited %v, want %v", time.Since(began), want)
			}
			time.Sleep(loadTimeout)
		}
	})
}

func TestUnknownKeysShareTheirLoads(t *testing.T) {
	withKeyServer(t, func(t *testing.T, s *keyServer) {
		s.want(s.token("first", nil), 200, "")
		var callers sync.WaitGroup
		for range 100 {
			header := s.token(rand.Text(), nil)
			callers.Go(func() { s.want(header, 401, "current key") })
		}
		if callers.Wait(); s.loads != 3 {
			t.Errorf("%d loads, want the first and two more", s.loads)
		}
	})
}

func TestKnownKeysOutlastAnOutage(t *testing.T) {
	withKeyServer(t, func(t *testing.T, s *keyServer) {
		s.want(s.token("first", nil), 200, "")
		s.publish("second")
		for _, s.status = range []int{http.StatusServiceUnavailable, http.StatusFound} {
			s.want(s.token("second", nil), 503, "cannot be checked")
			s.want(s.token("first", nil), 200, "")
		}
		if s.loads != 3 {
			t.Errorf("%d loads; a redirect must not be followed", s.loads)
		}
		s.status = http.StatusOK
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := s.Verify(gone, s.token("second", nil)); !errors.Is(err, context.Canceled) {
			t.Errorf("a caller that had gone got %v", err)
		}
		s.want(s.token("second", nil), 200, "")
	})
}

func TestClaimsEndWithTheirRequest(t *testing.T) {
	withKeyServer(t, func(t *testing.T, s *keyServer) {
		var kept context.Context
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.Header = s.token("first", nil)
		s.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { kept = r.Context() })).ServeHTTP(httptest.NewRecorder(), request)
		if claims := ClaimsFrom(kept); claims != nil {
			t.Errorf("got %v", claims)
		}
	})
}

func TestUnsafeOptionsAreRefused(t *testing.T) {
	for options, cause := range map[VerifierOptions]string{
		{Gateway: gatewayURL}:                                                "Audience",
		{Gateway: "gateway.test/mcp", Audience: "a"}:                         "whole URL",
		{Gateway: "http://gateway.test/mcp", Audience: "a"}:                  "AllowHTTP",
		{Gateway: "http://gateway.test/mcp", Audience: "a", AllowHTTP: true}: "",
		{Gateway: "http://localhost:8080/mcp", Audience: "a"}:                "",
		{Gateway: "http://[::1]:8080/mcp", Audience: "a"}:                    "",
	} {
		if _, err := NewVerifier(options); (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: got %v, want %q", options, err, cause)
		}
	}
}
