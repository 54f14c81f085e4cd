"""The lab's hosts, links and servers, in namespaces with no route out."""
