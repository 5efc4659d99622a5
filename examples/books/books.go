// Package books is the MCP server that the demo and the examples put a gateway before.
package books

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The tenants that it has figures for.
const Acme, Beijing = "acme", "北京分公司"

type question struct {
	Tenant   string `json:"tenant_id"`
	Year     int    `json:"fiscal_year"`
	Currency string `json:"currency,omitempty"`
}

type revenue struct {
	Tenant  string         `json:"tenant_id"`
	Year    int            `json:"fiscal_year"`
	Amounts map[string]int `json:"revenue"`
}

// sales holds each tenant's revenue, by year and currency.
var sales = map[string]map[int]map[string]int{
	Acme:    {2024: {"CNY": 310_000, "USD": 1_250_000}, 2025: {"CNY": 455_000, "USD": 1_400_000}},
	Beijing: {2024: {"CNY": 8_600_000, "USD": 42_000}, 2025: {"CNY": 9_150_000, "USD": 57_000}},
}

// Handler is an ordinary MCP server. It knows nothing of the gateway, and answers
// for whichever tenant it is asked about.
func Handler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "books", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "finance_query", Description: "Look up the revenue of a fiscal year"},
		func(_ context.Context, _ *mcp.CallToolRequest, q question) (*mcp.CallToolResult, revenue, error) {
			answer := revenue{q.Tenant, q.Year, map[string]int{}}
			for currency, amount := range sales[q.Tenant][q.Year] {
				if q.Currency == "" || q.Currency == currency {
					answer.Amounts[currency] = amount
				}
			}
			return nil, answer, nil
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}
