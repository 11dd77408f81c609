package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	"golang.org/x/oauth2"
)

// Spans of the device flow, in seconds.
const (
	defaultInterval = 5
	slowDownStep    = 5
	maxInterval     = 120
	codeLife        = 900
)

// second is a variable so that tests can shorten it.
var second = time.Second

var (
	codeShape = regexp.MustCompile(`^[A-Za-z0-9-]{4,32}$`)
	pathShape = regexp.MustCompile(`^(/[\w.-]{1,40}){1,5}$`)
)

// Device is a login that waits for the user to enter UserCode at URL before Expiry.
type Device struct {
	UserCode, URL string
	Expiry        time.Time

	client   *client
	code     string
	interval int64
}

// Begin asks GitHub for a code to show to the user.
func (a App) Begin(ctx context.Context) (*Device, error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	config := oauth2.Config{
		ClientID: a.ClientID,
		Scopes:   []string{"read:user", "user:email", "offline_access"},
		Endpoint: oauth2.Endpoint{DeviceAuthURL: c.base + "/login/device/code"},
	}
	got, err := config.DeviceAuth(c.context(ctx))
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		_, err = explain(err)
		return nil, err
	case got.DeviceCode == "":
		return nil, errors.New("GitHub gave no code; check the client id, and that its app has the device flow turned on")
	case !codeShape.MatchString(got.UserCode) || !c.isGitHub(got.VerificationURI):
		return nil, errUnreadable
	}
	d := &Device{UserCode: got.UserCode, URL: got.VerificationURI, Expiry: got.Expiry, client: c, code: got.DeviceCode, interval: got.Interval}
	if d.interval <= 0 {
		d.interval = defaultInterval
	}
	if d.Expiry.IsZero() {
		d.Expiry = time.Now().Add(codeLife * time.Second)
	}
	return d, nil
}

// isGitHub reports whether the user may be sent to the address: a plain path on this server or on GitHub itself.
func (c *client) isGitHub(address string) bool {
	u, err := url.Parse(address)
	return err == nil && pathShape.MatchString(u.Path) && (address == DefaultURL+u.Path || address == c.base+u.Path)
}

// Wait polls until the user has answered, or the code has expired. It keeps polling after a network failure or a 5xx.
func (d *Device) Wait(ctx context.Context) (Token, error) {
	params := url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:device_code"}, "device_code": {d.code}}
	// The margin is for clocks that run fast, as they do in WSL and virtual machines.
	interval, percent := d.interval, int64(120)
	for {
		select {
		case <-ctx.Done():
			return Token{}, ctx.Err()
		case <-time.After(min(time.Duration(min(interval, maxInterval)*percent)*second/100, time.Until(d.Expiry))):
		}
		token, asked, err := d.client.grant(ctx, params)
		switch {
		case err == nil:
			return token, nil
		case ctx.Err() != nil:
			return Token{}, ctx.Err()
		case errors.Is(err, errSlowDown):
			interval, percent = max(min(interval, maxInterval)+slowDownStep, asked), 140
		case !errors.Is(err, errPending) && !errors.Is(err, ErrUnreachable):
			return Token{}, err
		}
		if time.Now().Before(d.Expiry) {
			continue
		}
		if errors.Is(err, ErrUnreachable) {
			return Token{}, fmt.Errorf("%w (%w)", ErrExpired, err)
		}
		return Token{}, ErrExpired
	}
}
