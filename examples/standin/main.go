// Command standin plays what the examples expect you to have: an MCP server at
// /mcp, and an identity provider at /oidc. The provider logs anyone in as
// jane.doe@example.com, and /token signs whatever claims its query holds.
package main

import (
	"crypto/rand"
	"crypto/rsa"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/ctxgate/ctxgate/examples/books"
)

func main() {
	port := flag.Int("port", 9000, "the port to serve on, on loopback")
	flag.Parse()
	log.Fatal(serve(fmt.Sprint("127.0.0.1:", *port)))
}

func serve(address string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	provider, err := mockoidc.NewServer(key)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	provider.ClientID, provider.ClientSecret = "ctxgate", "standin-secret"
	provider.Server = &http.Server{Addr: address, Handler: mux}
	mux.Handle("/mcp", books.Handler())
	mux.HandleFunc(mockoidc.DiscoveryEndpoint, provider.Discovery)
	mux.HandleFunc(mockoidc.JWKSEndpoint, provider.JWKS)
	mux.HandleFunc(mockoidc.AuthorizationEndpoint, provider.Authorize)
	mux.HandleFunc(mockoidc.TokenEndpoint, provider.Token)
	mux.HandleFunc(mockoidc.UserinfoEndpoint, provider.Userinfo)
	mux.Handle("/token", signer(provider))
	fmt.Printf("The MCP server is http://%s/mcp, and the issuer is %s. Press Ctrl-C to stop.\n", address, provider.Issuer())
	return provider.Server.ListenAndServe()
}

func signer(provider *mockoidc.MockOIDC) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		claims := jwt.MapClaims{"iss": provider.Issuer(), "aud": "ctxgate", "exp": time.Now().Add(24 * time.Hour).Unix()}
		for name, values := range r.URL.Query() {
			claims[name] = values[0]
		}
		token, err := provider.Keypair.SignJWT(claims)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, token)
	}
}
