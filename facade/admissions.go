package facade

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"glados-agent/facade/oauth"
	"glados-agent/facade/tools"
	"glados-agent/internal/state"
)

// WebItem is a web client that waits to be admitted.
const WebItem ItemKind = "web"

// Anyone with an account at the issuer can ask, through any number of clients.
const (
	maxAdmissions           = 5
	maxAdmissionsPerSubject = 2
	admissionLife           = time.Hour
)

var (
	errNotAdmitted    = tools.Fail(tools.PairingRequired, "this client waits for the operator to admit it in the console; ask them, and then call again")
	errManyAdmissions = tools.Fail(tools.RateLimited, "too many new clients already wait for the operator; ask them to answer those")
)

// admission is a web identity that has no agent's name yet.
type admission struct {
	oauth.Holder
	id             string
	asked, expires time.Time
	denial         *tools.Failure // nil while it waits
}

// admissions keeps the web identities that wait for the operator, or were lately denied.
// They end with the process, and a client that calls again asks again.
type admissions struct {
	*core
	agents *Agents

	mu  sync.Mutex
	all []*admission
}

// current drops what has expired, has been admitted or is of an earlier issuer, and returns the rest. The caller holds mu.
func (s *admissions) current() []*admission {
	s.all = slices.DeleteFunc(s.all, func(a *admission) bool {
		_, admitted := s.agents.byWeb(a.WebIdentity)
		return admitted || !s.Now().Before(a.expires) || a.Issuer != s.agents.rules.Policy().OAuth.Issuer
	})
	return s.all
}

// request returns nil if the holder now waits in the queue.
func (s *admissions) request(holder oauth.Holder) *tools.Failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	var waiting, ofSubject int
	for _, a := range s.current() {
		switch {
		case a.WebIdentity == holder.WebIdentity:
			if a.denial != nil {
				s.log.refuse("", "a denied web identity")
			}
			return a.denial
		case a.denial == nil:
			if waiting++; a.Subject == holder.Subject {
				ofSubject++
			}
		}
	}
	if waiting >= maxAdmissions || ofSubject >= maxAdmissionsPerSubject {
		s.log.refuse("", "too many new web identities")
		return errManyAdmissions
	}
	s.all = append(s.all, &admission{Holder: holder, id: state.NewID("web"), asked: s.Now(), expires: s.Now().Add(admissionLife)})
	s.log.refuse("", "a new web identity waits: "+describeWeb(holder.WebIdentity))
	s.changes.Send()
	return nil
}

func describeWeb(id tools.WebIdentity) string {
	return fmt.Sprintf("subject %q, client %q, issuer %s", id.Subject, id.Client, id.Issuer)
}

func (s *admissions) entries() (entries []Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.current() {
		if a.denial == nil {
			entries = append(entries, Entry{
				Item:    Item{ID: a.id, Kind: WebItem, Title: "admit " + cmp.Or(a.User, a.Subject) + " through " + a.Client, At: a.asked},
				Prepare: func() (*Request, error) { return s.prepare(a), nil },
				Deny:    func(note string) error { s.deny(a, note); return nil },
			})
		}
	}
	return entries
}

func (s *admissions) deny(a *admission, note string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.denial = tools.Fail(tools.Denied, strings.TrimSuffix("the operator denied this client: "+note, ": "))
	a.expires = s.Now().Add(decisionLife)
}

// prepare draws the agent's name at random, so that neither the client nor a local process can choose or foresee it.
func (s *admissions) prepare(a *admission) *Request {
	name := "web-" + strings.ToLower(rand.Text()[:6])
	facts := append([]Fact{{"Agent", name}}, WebFacts(a.WebIdentity)...)
	if a.User != "" {
		facts = append(facts, Fact{"Known as", a.User})
	}
	return &Request{
		Prompt: Prompt{
			Verb: "admit", Done: "admitted " + name, Title: "Admit a web client", Facts: facts,
			Text: textOf("It has signed in at your issuer, as anyone with an account there can. " +
				"Admit it only if the subject is yours, and you have just connected this client.\n\n" +
				"From now on it may do what a paired agent may. Approvals and releases stay here.\n"),
		},
		Action: Action{Name: "admit_web_client", Agent: name, Detail: describeWeb(a.WebIdentity)},
		Commit: func() error {
			if _, waits := findEntry(s.entries(), a.id); !waits {
				return ErrGone
			}
			if slices.ContainsFunc(s.agents.List(), func(other AgentInfo) bool { return other.Name == name }) {
				return errors.New("another agent has used that name; open the item again for a new one")
			}
			return s.db.Commit(s.agents.table.Put(name, agent{Name: name, Web: a.WebIdentity}))
		},
	}
}

// WebFacts describes a web identity to the operator.
func WebFacts(id tools.WebIdentity) []Fact {
	return []Fact{{"Issuer", id.Issuer}, {"Subject", id.Subject}, {"Client", id.Client}}
}
