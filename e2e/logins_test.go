package e2e

import (
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/oauth/oauthtest"
)

func TestOperatorEndsOneUsersLogins(t *testing.T) {
	t.Parallel()
	g := oauthStart(t, "", "")
	client := g.client()
	laptop, phone := g.exchange(client, g.consent(client).LogIn()), g.exchange(client, g.consent(client).LogIn())
	g.provider.SetUser(oauthtest.Claims{"sub": "bob", "email": "bob@example.com", "org_id": "acme"})
	bob := g.exchange(client, g.consent(client).LogIn())
	ann := g.Bearer(laptop.AccessToken)
	ann.Post("/mcp/tools/find", `{}`).Want(200, "")

	out, err := g.Run("logins", "list")
	harness.Check(t, err)
	harness.Contains(t, out, "ann@example.com", "bob@example.com", "acme", "Notes")
	out, err = g.Run("logins", "revoke", "Ann@Example.com")
	harness.Check(t, err)
	harness.Contains(t, out, "ended: 2")
	harness.Eventually(t, "the end of the access token", func() bool { return ann.Post("/mcp/tools/find", `{}`).Status == 401 })
	g.refresh(client, phone.RefreshToken).Want(400, `{"error":"invalid_grant"}`)
	g.refresh(client, bob.RefreshToken).Want(200, "")
	if out, err = g.Run("logins", "revoke", "ann"); err == nil {
		t.Errorf("a user with no login: %s", out)
	}
}
