package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

var (
	linksCode    = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	linksTarget  = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	linksHeading = regexp.MustCompile(`(?m)^#+ (.*)`)
	linksDropped = regexp.MustCompile(`[^\pL\pN _-]`)
)

func linksProse(t *testing.T, file string) string {
	content, err := os.ReadFile(file)
	harness.Check(t, err)
	return linksCode.ReplaceAllString(string(content), "")
}

// linksAnchors are a page's headings as GitHub spells them in an address.
func linksAnchors(prose string) (anchors []string) {
	for _, heading := range linksHeading.FindAllStringSubmatch(prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(linksDropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksResolveAndTheREADMELinksEveryPage(t *testing.T) {
	t.Parallel()
	readme := linksProse(t, harness.Path(t, "README.md"))
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		pages, _ := filepath.Glob(harness.Path(t, pattern))
		if len(pages) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, page := range pages {
			if pattern == "docs/*.md" && !strings.Contains(readme, "(docs/"+filepath.Base(page)+")") {
				t.Errorf("the README does not link %s", page)
			}
			for _, link := range linksTarget.FindAllStringSubmatch(linksProse(t, page), -1) {
				target := page
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if link[2] != "" && !slices.Contains(linksAnchors(linksProse(t, target)), link[2]) {
					t.Errorf("%s: %s has no heading %s", page, target, link[2])
				}
			}
		}
	}
}
