package sqltools

import (
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
)

func TestBadGrantsNameTheRemedy(t *testing.T) {
	path := database(t, shopSQL)
	for want, change := range map[string]func(*Grant){
		"add `scopes` or `roles`": func(g *Grant) { g.Roles = nil },
		"add a `table`":           func(g *Grant) { g.Tables = nil },
		"say `no_tenant`":         func(g *Grant) { g.TenantColumn = "" },
		"keep one":                func(g *Grant) { g.NoTenant = true },
		"no tenant column":        func(g *Grant) { g.TenantColumn = "org" },
		"no such table":           func(g *Grant) { g.Tables[0].Name = "user" },
		`no column "nick"`:        func(g *Grant) { g.Tables[0].Columns = []string{"nick"} },
		"use select":              func(g *Grant) { g.Operations = []string{"drop"} },
		"file that exists":        func(g *Grant) { g.Database += "x" },
		"outside the directory":   func(g *Grant) { g.Directory = t.TempDir() },
		"negative":                func(g *Grant) { g.MaxRows = -1 },
		`shows rows of "users"`:   func(g *Grant) { g.Tables = append(g.Tables, Table{Name: "everyone", NoTenant: true}) },
	} {
		g := shopGrant(path)
		change(&g)
		if _, err := New(Config{[]Grant{g}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestGrantsGoByScopesOrRole(t *testing.T) {
	path := database(t, shopSQL)
	c := open(t, shopGrant(path), Grant{Database: path, Scopes: []string{"db", "audit"}, NoTenant: true, Tables: []Table{{Name: "orders"}}})
	listed := c.tools.Definitions(acme)
	if text := encode(t, listed); len(listed) != 2 || !listed[0].ReadOnly || !strings.Contains(text, "users(id INTEGER") || strings.Contains(text, "password") {
		t.Errorf("listed %s", text)
	}
	c.caller = Caller{Tenant: "acme", Scopes: []string{"db", "agent"}}
	if c.tools.Definitions(c.caller) != nil {
		t.Error("granted without the role or all the scopes")
	}
	c.wantRefused("SELECT 1", fault.ContextForbidden)
	c.caller.Scopes = []string{"audit", "db"}
	if c.tools.Definitions(c.caller) == nil {
		t.Error("not granted with both scopes")
	}
	c.wantRows("SELECT count(*) FROM orders", "[[4]]")
	c.wantRefused("SELECT count(*) FROM users", fault.ContextForbidden, "users")
}
