package oauth

import (
	"net/http"
	"time"
)

// formCookie ties a page's form to the browser that was shown it.
const formCookie = "__Host-ctxgate-form"

// form is sealed into a page, so that nothing is stored before the user consents.
type form struct {
	Request request   `json:"request"`
	Expires time.Time `json:"expires"`
}

func (s *Server) issueForm(w http.ResponseWriter, r *http.Request, asked request) string {
	browser := cookie(r, formCookie)
	if !isDigest(browser) {
		browser = digest(newSecret())
	}
	setCookie(w, formCookie, browser, flowLifetime)
	return s.seal(sealedConsent, s.key+browser, form{asked, time.Now().Add(flowLifetime)})
}

func (s *Server) openForm(r *http.Request) (request, error) {
	var shown form
	if !s.open(sealedConsent, s.key+cookie(r, formCookie), r.Form.Get("form"), &shown) || time.Now().After(shown.Expires) {
		return request{}, errNoFlow
	}
	return shown.Request, nil
}

func cookie(r *http.Request, name string) string {
	if found, err := r.Cookie(name); err == nil {
		return found.Value
	}
	return ""
}

// setCookie deletes the cookie if its lifetime is negative.
func setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}
