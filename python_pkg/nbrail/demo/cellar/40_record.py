def run(job_input):
    for cultivar, wines, alcohol in job_input.execute_query("SELECT * FROM cultivars"):
        print(f"Cultivar {cultivar}: {wines} wines, {alcohol}% alcohol on average")
    job_input.set_all_properties({"loads": job_input.get_property("loads", 0) + 1})
