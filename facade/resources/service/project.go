package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	docker "github.com/fsouza/go-dockerclient"

	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// Project is the name of a Compose project. It stands for the containers that Compose has already made.
type Project string

// The labels that Compose gives a container.
const (
	projectLabel = "com.docker.compose.project"
	serviceLabel = "com.docker.compose.service"
	oneOffLabel  = "com.docker.compose.oneoff"
	dependsLabel = "com.docker.compose.depends_on" // service:condition:restart,...
)

// defaultStopTimeout is Docker's, in seconds.
const defaultStopTimeout = 10

type container struct {
	docker.APIContainers
	name string
}

// with calls do with the project's containers, each after those that it depends on.
func (p Project) with(ctx context.Context, do func(*docker.Client, []container) error) error {
	sockets := home.DockerSockets()
	i := slices.IndexFunc(sockets, tree.Exists)
	if sockets == nil {
		return errors.New("DOCKER_HOST must be a unix:// socket of this machine")
	} else if i < 0 {
		return fmt.Errorf("there is no Docker socket at %s", strings.Join(sockets, " or "))
	}
	client, err := docker.NewClient("unix://" + sockets[i])
	if err != nil {
		return err
	}
	defer client.HTTPClient.CloseIdleConnections()
	listed, err := client.ListContainers(docker.ListContainersOptions{All: true, Context: ctx, Filters: map[string][]string{"label": {projectLabel + "=" + string(p)}}})
	if err != nil {
		return fmt.Errorf("asking Docker: %w", err)
	}
	var all []container
	for _, c := range listed {
		if !strings.EqualFold(c.Labels[oneOffLabel], "true") && len(c.Names) > 0 {
			all = append(all, container{c, strings.TrimPrefix(c.Names[0], "/")})
		}
	}
	if all == nil {
		return fmt.Errorf(`the project %s has no containers; make them with "docker compose up"`, p)
	}
	return do(client, inOrder(all))
}

func inOrder(all []container) (ordered []container) {
	slices.SortFunc(all, func(a, b container) int { return cmp.Compare(a.name, b.name) })
	seen := map[string]bool{}
	var add func(container)
	add = func(c container) {
		if seen[c.ID] {
			return
		}
		seen[c.ID] = true
		for dependency := range strings.SplitSeq(c.Labels[dependsLabel], ",") {
			service, _, _ := strings.Cut(dependency, ":")
			for _, other := range all {
				if service != "" && other.Labels[serviceLabel] == service {
					add(other)
				}
			}
		}
		ordered = append(ordered, c)
	}
	for _, c := range all {
		add(c)
	}
	return ordered
}

// Status implements Service.
func (p Project) Status(ctx context.Context, w io.Writer) error {
	return p.with(ctx, func(_ *docker.Client, all []container) error {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "SERVICE\tCONTAINER\tIMAGE\tSTATE\tSTATUS")
		for _, c := range all {
			fmt.Fprintln(table, strings.Join([]string{c.Labels[serviceLabel], c.name, c.Image, c.State, c.Status}, "\t"))
		}
		return table.Flush()
	})
}

// Logs implements Service.
func (p Project) Logs(ctx context.Context, w io.Writer) error {
	return p.with(ctx, func(client *docker.Client, all []container) error {
		for _, c := range all {
			fmt.Fprintf(w, "==> %s <==\n", c.name)
			about, err := client.InspectContainerWithOptions(docker.InspectContainerOptions{ID: c.ID, Context: ctx})
			if err == nil {
				err = client.Logs(docker.LogsOptions{
					Context: ctx, Container: c.ID, OutputStream: w, ErrorStream: w, Stdout: true, Stderr: true,
					Tail: strconv.Itoa(LogLines), Timestamps: true, RawTerminal: about.Config.Tty,
				})
			}
			if err != nil {
				fmt.Fprintf(w, "[its log cannot be read: %v]\n", err)
			}
		}
		return ctx.Err()
	})
}

// Act implements Service. It stops containers in the reverse of the order in which it starts them.
func (p Project) Act(ctx context.Context, w io.Writer, action string, proceed func() error) error {
	return p.with(ctx, func(client *docker.Client, all []container) error {
		if action == "stop" {
			slices.Reverse(all)
		}
		for _, c := range all {
			if err := proceed(); err != nil {
				return err
			}
			err := c.act(ctx, client, action)
			if err != nil && !errors.As(err, new(*docker.ContainerNotRunning)) && !errors.As(err, new(*docker.ContainerAlreadyRunning)) {
				return fmt.Errorf("%s: %w", c.name, cmp.Or(ctx.Err(), err))
			}
			fmt.Fprintf(w, "%s %s: done\n", action, c.name)
		}
		return nil
	})
}

func (c container) act(ctx context.Context, client *docker.Client, action string) error {
	if action == "start" {
		return client.StartContainerWithContext(c.ID, nil, ctx)
	}
	about, err := client.InspectContainerWithOptions(docker.InspectContainerOptions{ID: c.ID, Context: ctx})
	if err != nil {
		return err
	}
	grace := uint(cmp.Or(about.Config.StopTimeout, defaultStopTimeout))
	if about.Config.StopTimeout < 0 {
		grace = math.MaxInt32 // for ever
	}
	if action == "stop" {
		return client.StopContainerWithContext(c.ID, grace, ctx)
	}
	// One request, so that a crash never leaves the container stopped. The library cannot give this one up.
	answer := make(chan error, 1)
	go func() { answer <- client.RestartContainer(c.ID, grace) }()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
