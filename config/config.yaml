# For a deployed workflow; see README.md beside this file. The demo's study file is ../config.yaml in a checkout.
study: study.yaml
