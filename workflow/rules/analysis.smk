# Each analysis: its people, then for each method selection and classification, then its tables.

from neurofuse.planning.jobs.analyses import AnalysisJobs, description_files, evaluation_files, result_files

analysis_jobs = AnalysisJobs(settings)

DATASET = layout.analysis_dataset("{analysis}")
method_record = partial(layout.method_record, "{analysis}", "{method}")
ANALYSIS_RESULTS = [path for name in settings.analyses for path in result_files(name)]


wildcard_constraints:
    analysis="[^/]+",
    method="[^/]+",
    sweep="[^/]+",


rule assemble:
    input:
        lambda wildcards: plan.study.visit_files(*analysis_jobs.data_sources(wildcards)),
    output:
        DATASET,
    log:
        "logs/assemble/{analysis}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=10),
    params:
        request=request(analysis_jobs.assembly, version=9),
    shell:
        step("analysis.assemble")


rule describe_features:
    input:
        DATASET,
        lambda wildcards: analysis_jobs.description_inputs(wildcards, plan.study),
    output:
        description_files("{analysis}"),
        layout.analysis_norms("{analysis}"),
    log:
        "logs/describe_features/{analysis}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, minutes=15),
    params:
        request=request(
            lambda wildcards: analysis_jobs.description(wildcards, plan.study.manifest), version=4
        ),
    shell:
        step("analysis.describe_features")


rule select_features:
    input:
        DATASET,
    output:
        method_record("selection"),
    log:
        "logs/select_features/{analysis}/{method}.log",
    conda:
        ENVIRONMENT
    threads: analysis_jobs.threads("selection")
    resources:
        **needs(mem_mb=2000, minutes=analysis_jobs.minutes("selection")),
    params:
        request=request(analysis_jobs.experiment, version=3),
    shell:
        step("method.select_features")


rule rank_regions:
    input:
        DATASET,
        lambda wildcards: analysis_jobs.records(wildcards, "selection"),
    output:
        layout.analysis_table("{analysis}", "regions"),
    log:
        "logs/rank_regions/{analysis}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=10),
    params:
        request=request(analysis_jobs.ranking, version=3),
    shell:
        step("analysis.rank_regions")


rule classify:
    input:
        DATASET,
        method_record("selection"),
    output:
        method_record("classification"),
        method_record("model"),
    log:
        "logs/classify/{analysis}/{method}.log",
    conda:
        ENVIRONMENT
    threads: analysis_jobs.threads("classification")
    resources:
        **needs(mem_mb=2000, minutes=analysis_jobs.minutes("classification")),
    params:
        request=request(analysis_jobs.classification, version=7),
    shell:
        step("method.classify")


rule sweep:
    input:
        analysis_jobs.sweep_inputs,
    output:
        method_record("sweep-{sweep}"),
    log:
        "logs/sweep/{analysis}/{method}/{sweep}.log",
    conda:
        ENVIRONMENT
    threads: analysis_jobs.threads("sweep")
    resources:
        **needs(mem_mb=2000, minutes=analysis_jobs.minutes("sweep")),
    params:
        request=request(analysis_jobs.sweep, version=5),
    shell:
        step("method.sweep")


rule permute:
    input:
        DATASET,
    output:
        method_record("permutations"),
    log:
        "logs/permute/{analysis}/{method}.log",
    conda:
        ENVIRONMENT
    threads: analysis_jobs.threads("permutations")
    resources:
        **needs(mem_mb=2000, minutes=analysis_jobs.minutes("permutations")),
    params:
        request=request(analysis_jobs.permutation, version=3),
    shell:
        step("method.permute")


rule add_to_baseline:
    input:
        DATASET,
    output:
        method_record("added_value"),
    log:
        "logs/add_to_baseline/{analysis}/{method}.log",
    conda:
        ENVIRONMENT
    threads: analysis_jobs.threads("added_value")
    resources:
        **needs(mem_mb=2000, minutes=analysis_jobs.minutes("added_value")),
    params:
        request=request(analysis_jobs.addition, version=2),
    shell:
        step("method.add_to_baseline")


rule count_selected:
    input:
        DATASET,
    output:
        method_record("selection_counts"),
    log:
        "logs/count_selected/{analysis}/{method}.log",
    conda:
        ENVIRONMENT
    threads: analysis_jobs.threads("selection_counts")
    resources:
        **needs(mem_mb=2000, minutes=analysis_jobs.minutes("selection_counts")),
    params:
        request=request(analysis_jobs.counting, version=3),
    shell:
        step("method.count_selected")


rule evaluate:
    input:
        DATASET,
        layout.analysis_norms("{analysis}"),
        analysis_jobs.all_records,
    output:
        evaluation_files("{analysis}"),
    log:
        "logs/evaluate/{analysis}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1500, minutes=20),
    params:
        request=request(analysis_jobs.evaluation, version=6),
    shell:
        step("analysis.evaluate")
