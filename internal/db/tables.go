package db

import (
	"regexp"
	"slices"
	"strings"
)

var tableChange = regexp.MustCompile(`(?i)\b(CREATE|DROP|ALTER) TABLE (?:IF (?:NOT )?EXISTS )?(\w+)(?: RENAME TO (\w+))?`)

// Tables names the tables of the declared schemas, in the order that they are
// made. A PostgreSQL schema may hold others, which are not the gateway's.
func Tables() (names []string) {
	for _, schema := range declared {
		for _, change := range tableChange.FindAllStringSubmatch(strings.Join(schema.steps, ";"), -1) {
			switch verb, at := strings.ToUpper(change[1]), slices.Index(names, change[2]); {
			case verb == "CREATE":
				names = append(names, change[2])
			case verb == "DROP" && at >= 0:
				names = slices.Delete(names, at, at+1)
			case change[3] != "" && at >= 0:
				names[at] = change[3]
			}
		}
	}
	return names
}
