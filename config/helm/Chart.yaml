apiVersion: v2
name: entrega
description: Signs, delivers and retries a product's outbound webhooks
type: application
version: 0.0.0-dev
appVersion: v0.0.0-dev
kubeVersion: ">=1.31.0-0"
home: https://github.com/entrega-dev/entrega
