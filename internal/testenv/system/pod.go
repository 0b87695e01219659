package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pod is what a kubelet would hand to a Deployment's container, with volumes as local directories.
type pod struct {
	args, env     []string
	kubeconfig    string
	readinessPath string
}

func (s *System) pod(ctx context.Context, name string) (*pod, error) {
	var deployment appsv1.Deployment
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: installNamespace, Name: name}, &deployment); err != nil {
		return nil, err
	}
	spec := deployment.Spec.Template.Spec
	container := spec.Containers[0]
	if container.ReadinessProbe == nil || container.ReadinessProbe.HTTPGet == nil {
		return nil, fmt.Errorf("%s has no HTTP readiness probe", name)
	}
	identity, err := s.ServiceAccount(ctx, installNamespace, spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	p := &pod{kubeconfig: identity.Kubeconfig, readinessPath: container.ReadinessProbe.HTTPGet.Path}

	var replacements []string
	for _, mount := range container.VolumeMounts {
		dir := filepath.Join(s.dir, "volumes", name, mount.Name)
		// The API server has checked that every mount names a volume.
		volume := spec.Volumes[slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if err := s.mount(ctx, volume, dir); err != nil {
			return nil, fmt.Errorf("mount %s in %s: %w", mount.Name, name, err)
		}
		replacements = append(replacements, mount.MountPath, dir)
	}
	for _, variable := range container.Env {
		value := strings.NewReplacer(replacements...).Replace(variable.Value)
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			value = installNamespace
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
			value = fmt.Sprint(container.Resources.Limits.Memory().Value())
		default:
			return nil, fmt.Errorf("%s takes %s from a source that tests cannot supply", name, variable.Name)
		}
		p.env = append(p.env, variable.Name+"="+value)
		replacements = append(replacements, "$("+variable.Name+")", value)
	}

	args := container.Args
	if len(container.Command) > 0 {
		args = slices.Concat(container.Command[1:], args)
	}
	for _, arg := range args {
		p.args = append(p.args, strings.NewReplacer(replacements...).Replace(arg))
	}
	return p, nil
}

// flag returns the value of an argument of the form --name=value.
func (p *pod) flag(name string) string {
	for _, arg := range p.args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}

// mount makes a volume's directory. As with a kubelet, a Secret's files follow the Secret, and a
// missing Secret holds the pod back unless it is optional.
func (s *System) mount(ctx context.Context, volume corev1.Volume, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil || volume.Secret == nil {
		return err
	}
	project := func(ctx context.Context) error { return s.project(ctx, volume.Secret.SecretName, dir) }
	if !ptr.Deref(volume.Secret.Optional, false) {
		if err := await(ctx, "Secret "+volume.Secret.SecretName, project); err != nil {
			return err
		}
	}
	s.background(ctx, "volume "+volume.Name, func(ctx context.Context) error {
		for {
			// The Secret may not exist yet, or the API server be down; the files then stay as they are.
			_ = project(ctx)
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(500 * time.Millisecond):
			}
		}
	})
	return nil
}

func (s *System) project(ctx context.Context, name, dir string) error {
	var secret corev1.Secret
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: installNamespace, Name: name}, &secret); err != nil {
		return err
	}
	for key, value := range secret.Data {
		path := filepath.Join(dir, key)
		if current, err := os.ReadFile(path); err == nil && slices.Equal(current, value) {
			continue
		}
		if err := os.WriteFile(path+".new", value, 0o600); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
	}
	return nil
}
