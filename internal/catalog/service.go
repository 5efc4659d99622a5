package catalog

import (
	"regexp"
	"strings"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// Service is a configured upstream with the means to reach it.
type Service struct {
	config.Upstream
	Options *upstream.Options
	// Client is nil for the kind http, where each skill has its own.
	Client upstream.Upstream

	allow, deny *regexp.Regexp
}

// NewService joins an upstream's settings and its client.
func NewService(settings config.Upstream, options *upstream.Options, client upstream.Upstream) *Service {
	return &Service{Upstream: settings, Options: options, Client: client, allow: globs(settings.Allow), deny: globs(settings.Deny)}
}

func globs(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(quoted, "|") + `)$`)
}

// exposes applies the allow and deny lists to one of the upstream's own names.
func (s *Service) exposes(name string) bool {
	return (s.allow == nil || s.allow.MatchString(name)) && !s.denies(name)
}

func (s *Service) denies(name string) bool { return s.deny != nil && s.deny.MatchString(name) }

func (s *Service) name() string {
	if s == nil {
		return ""
	}
	return s.Name
}

func hasAll(credential *identity.Credential, scopes []string) bool {
	for _, scope := range scopes {
		if !credential.Has(scope) {
			return false
		}
	}
	return true
}
