package caddymodule

import (
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
)

func FuzzWhatAdaptsIsAConfigurationThatReadsBack(f *testing.F) {
	for _, seed := range []string{
		"auth none\nmax_body 1MiB\nmode adaptive\ncontexts {\nlifetime 1h\n}\nledger off",
		"auth keys\ncontext tenant_id claim org\nlimit tenant acme {\nburst 5\nconcurrency 2\n}\nsearch {\nsynonyms a b\n}",
		"auth none\nupstream a stdio cat {\nprefix a_\nenv A b\nbind x argument y\nset k v\nrule `true`\n}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, block string) {
		t.Chdir(t.TempDir())
		block = strings.NewReplacer("/", "", "\\", "", "$", "").Replace(block) // so that it names no file outside the empty folder
		adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(":80 {\nctxgate {\n"+block+"\n}\n}\n"), nil)
		if err != nil {
			return
		}
		if _, err := Find(adapted); err != nil {
			t.Errorf("%s: %v", adapted, err)
		}
	})
}
