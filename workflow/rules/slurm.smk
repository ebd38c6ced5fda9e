# The executor that `executor: slurm` names, and what the rules read from a cluster's profile.

if not frozen:
    import tabenc_slurm

    tabenc_slurm.register()


def unless_forbidden(mem_mb):
    """A rule's memory, or none if the profile's default is 0: some sites refuse `--mem`."""
    defaults = workflow.resource_settings.default_resources
    return 0 if defaults and defaults.get("mem_mb") == 0 else mem_mb


def placed_like(other, **own):
    """These resources, with those that the profile gives another rule, but for its size."""

    def evaluated(resource):
        return lambda wildcards, **of_the_job: resource.evaluate(wildcards, **of_the_job).value

    # An outer workflow may have renamed that rule, or may take it in a later `use rule`.
    names = [rule.name for rule in rules_from(other)] or [workflow.modifier.modify_rulename(other)]
    given = workflow.resource_settings.overwrite_resources.get(names[0], {})
    return own | {
        name: evaluated(resource)
        for name, resource in given.items()
        if name not in ("mem_mb", "runtime") or resource == 0
    }
