package httptool

import (
	"net/http"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// CheckMethod refuses the parameter by which frameworks such as Rails and
// Laravel let a POST stand for any other method, and so for another operation.
func CheckMethod(method string, params []Param) error {
	for _, param := range params {
		if err := checkOverride(method, param.Name); err != nil {
			return err
		}
	}
	return nil
}

// CheckBody is CheckMethod for the members of a body.
func CheckBody(method string, body *rawjson.Node) error {
	if !body.IsObject() {
		return nil
	}
	for _, member := range body.Members() {
		if err := checkOverride(method, member.Name); err != nil {
			return err
		}
	}
	return nil
}

func checkOverride(method, name string) error {
	spelled := strings.TrimLeft(name, " ") // PHP skips these, and reads a dot as _
	if method == http.MethodPost && (strings.EqualFold(spelled, "_method") || strings.EqualFold(spelled, ".method")) {
		return fault.New(fault.InvalidRequest, "the service could take the argument %q for another HTTP method; leave it out", name)
	}
	return nil
}
